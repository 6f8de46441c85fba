#pragma once

// Matching with a safety net: a coarse pass chooses the range, and says what is wrong with a pair.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "agd/stereo/match.hpp"
#include "agd/stereo/pair.hpp"
#include "agd/stereo/survey.hpp"

namespace agd::stereo {

struct Request {
  std::optional<Index> min{}, max{};  ///< Of the disparities to search. What is left open, the coarse pass chooses.
  bool confidence = false, right_view = false;
  bool cross_check = false;  ///< Makes a pixel `unknown` unless the right view's map agrees within 1 px and 2%.
  bool survey = true;        ///< Without the coarse pass there are no warnings, and an open range is 0 to 192.
};

struct Estimate {
  Tensor<float> disparity{}, confidence{}, right_disparity{};  ///< [H, W], or undefined if not asked for.
  Range range{};
  Index reduction = 1;  ///< How many times the views were shrunk, for the cost volume to fit in a few gigabytes.
  std::vector<std::string> warnings{};
};

/// Unknown where the map of the other view, to which a disparity leads in `direction`, does not lead back.
inline Tensor<float> cross_checked(const Tensor<float>& own, const Tensor<float>& other, float direction) {
  Tensor<float> checked = own.clone();
  for (const auto [y, x] : indices<2>(own.shape())) {
    const Index there = x + std::lround(direction * own(y, x));
    const bool seen = there >= 0 && there < own.size(1);
    if (!seen || std::abs(own(y, x) - other(y, there)) > std::max(1.F, 0.02F * own(y, x))) checked(y, x) = unknown;
  }
  return checked;
}

/// Takes and gives tensors in the host's memory, whatever the network's device. One thread at a time may use it.
class Estimator {
 public:
  static constexpr Index coarse_width = 320, most_cells = 10'000'000;

  /// `stored` is any value of the activations' type.
  template <class Floats, class Stored = float>
  explicit Estimator(const agdnet::Network<Floats>& network, Stored /*stored*/ = {})
      : make_matcher_([network](const Range& range, bool confidence) -> MatchViews {
          return [matcher = Matcher<Floats, Stored>(network, range), confidence](const auto& left,
                                                                                 const auto& right) mutable {
            const Floats l = left.to(Floats::device), r = right.to(Floats::device);
            return (confidence ? matcher.with_confidence(l, r) : stack(std::vector{matcher(l, r)})).to(Cpu{});
          };
        }) {}

  Estimate operator()(const Tensor<float>& left, const Tensor<float>& right, const Request& request = {}) {
    require_pair(left.shape(), right.shape());
    Estimate result;
    const Index least = request.min.value_or(0);
    result.range = {least, request.max.value_or(std::max<Index>(least, 0) + 192)};
    result.range.check();
    if (request.survey && std::min(left.size(0), left.size(1)) >= 64) survey(left, right, request, result);
    const Index cells = left.count() / 3 * (result.range.max - result.range.min) / 64;
    while (!request.max && cells > most_cells * result.reduction * result.reduction * result.reduction)
      ++result.reduction;

    const Tensor<float> maps = match(left, right, result, request.confidence);
    result.disparity = maps.viewed(maps.view()[0]);
    if (request.confidence) result.confidence = maps.viewed(maps.view()[1]);
    if (!request.right_view && !request.cross_check) return result;
    // In a mirror, the right view is the left one.
    const auto mirrored = [](const Tensor<float>& x) { return x.viewed(x.view().flip(1)).clone(); };
    const Tensor<float> others = match(mirrored(right), mirrored(left), result, request.confidence);
    const Tensor<float> own = result.disparity, other = mirrored(others.viewed(others.view()[0]));
    if (request.cross_check) result.disparity = cross_checked(own, other, -1);
    if (request.cross_check && request.confidence) {
      result.confidence =
          map([](float trust, float d) { return is_finite(d) ? trust : 0; }, result.confidence, result.disparity);
    }
    if (request.right_view) result.right_disparity = request.cross_check ? cross_checked(other, own, 1) : other;
    return result;
  }

 private:
  /// To the disparity and perhaps the confidence, [1 or 2, H, W].
  using MatchViews = std::function<Tensor<float>(const Tensor<float>&, const Tensor<float>&)>;

  /// The matcher that a pass used last, which on a GPU holds a graph.
  struct Kept {
    std::tuple<Index, Index, bool> settings{};
    MatchViews match{};
  };

  const MatchViews& matcher(Kept& kept, const Range& range, bool confidence) const {
    const std::tuple settings{range.min, range.max, confidence};
    if (!kept.match || kept.settings != settings) kept = {settings, make_matcher_(range, confidence)};
    return kept.match;
  }

  Tensor<float> match(const Tensor<float>& left, const Tensor<float>& right, const Estimate& plan, bool confidence) {
    const Index factor = plan.reduction;
    const Range range{plan.range.min / factor, factor > 1 ? divide_up(plan.range.max, factor) : plan.range.max};
    Tensor<float> small = matcher(fine_, range, confidence)(shrink(left, factor), shrink(right, factor));
    if (factor == 1) return small;
    const Tensor<float> large = upsample(small, {small.size(0), small.size(1) * factor, small.size(2) * factor});
    const Tensor<float> units = slice(Tensor<float>::from({2, 1, 1}, {float(factor), 1}), 0, 0, small.size(0));
    return slice(slice(large, 1, 0, left.size(0)), 2, 0, left.size(1)) * units;
  }

  void survey(const Tensor<float>& left, const Tensor<float>& right, const Request& request, Estimate& result) {
    const Index factor = std::max<Index>(2, divide_up(std::max(left.size(0), left.size(1)), coarse_width));
    const Tensor<float> l = shrink(left, factor), r = shrink(right, factor);
    if (max(abs(l - r)).item() == 0) result.warnings.emplace_back("the two views are the same picture");
    const Range wide{-round_up(l.size(1) / 5 + 1, 16), round_up(l.size(1) * 2 / 5 + 1, 16)};
    const Tensor<float> coarse = reshape(matcher(coarse_, wide, false)(l, r), l.shape().axes(0, 2));
    const bool swapped = judge(tie_corners(left, right, coarse, factor), left.size(1), request, result.warnings);

    const std::vector<float> found = confirmed_disparities(l, r, coarse);
    const Index count = std::ssize(found);
    if (swapped || count < coarse.count() / 80 + 10) return;  // Too few to go by.
    const auto full_size = [&](Index rank) { return std::lround(found[rank] * static_cast<float>(factor)); };
    const Index far = full_size(count / 50), near = full_size(count - 1 - count / 100), nearest = full_size(count - 3);
    if (!request.min && far < -2 * factor)
      result.range.min = -std::min(round_up(-far * 5 / 4 + 2 * factor, 16), Range::limit);
    // The margin is for near things that are too thin for the coarse pass.
    const Index enough = std::min(round_up(std::max<Index>(nearest, 0) * 5 / 4 + 6 * factor, 32), Range::limit);
    if (!request.max) result.range.max = std::min(std::max(enough, result.range.min + 64), Range::limit);
    if (request.max && near > *request.max) {
      result.warnings.push_back(join("the scene is nearer than the range allows: disparities reach about ", near,
                                     " px, but the search ends at ", *request.max));
    }
    if (request.min && far < *request.min - 2 * factor) {
      result.warnings.push_back(join("the scene is farther than the range allows: disparities fall to about ", far,
                                     " px, but the search starts at ", *request.min));
    }
  }

  /// Adds the warnings that the corners call for, and returns whether the views seem swapped.
  static bool judge(const std::vector<std::optional<Tie>>& ties, Index width, const Request& request,
                    std::vector<std::string>& warnings) {
    std::vector<Index> drops;
    Index forwards = 0, backwards = 0;
    for (const std::optional<Tie>& tie : ties) {
      if (!tie) continue;
      drops.push_back(std::abs(tie->drop));
      forwards += tie->disparity > 0 ? 1 : 0;
      backwards += tie->disparity < 0 ? 1 : 0;
    }
    if (drops.size() < ties.size() / 8) {
      warnings.emplace_back("the views hardly match: they are not a rectified pair, or these weights do not suit them");
    }
    if (drops.size() < std::max<std::size_t>(8, ties.size() / 8)) return false;
    std::ranges::sort(drops);
    if (const Index drop = drops[drops.size() / 2]; drop >= 2 + width / 1000) {
      warnings.push_back(
          join("the pair is not rectified: the same points lie about ", drop, " rows apart in the two views"));
    }
    const bool swapped = request.min.value_or(0) >= 0 && backwards > 9 * forwards && 2 * backwards > std::ssize(drops);
    if (swapped) warnings.emplace_back("the views seem swapped: nearly all disparities are negative");
    return swapped;
  }

  std::function<MatchViews(const Range&, bool)> make_matcher_;
  Kept coarse_, fine_;
};

}  // namespace agd::stereo
