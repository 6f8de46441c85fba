#pragma once

// The verdict on a pair, from a match of small copies: the range to search, and what is wrong with the views.

#include <string>
#include <vector>

#include "agd/ops/elementary.hpp"
#include "agd/ops/reduce.hpp"
#include "agd/stereo/request.hpp"
#include "agd/stereo/survey.hpp"

namespace agd::stereo {

/// Adds the warnings that the corners call for, and returns whether the views seem swapped.
inline bool judge(const std::vector<std::optional<Tie>>& ties, Index width, const Request& request,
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

/// How a pair of one size is surveyed.
struct CoarsePass {
  static constexpr Index most_side = 320, least_side = 64;
  Index factor;  ///< How many times the views are shrunk.
  Range range;   ///< In the copies' pixels.

  static bool wanted(Index width, Index height, const Request& request) {
    return request.survey && std::min(width, height) >= least_side;
  }

  CoarsePass(Index width, Index height) : factor(std::max<Index>(2, divide_up(std::max(height, width), most_side))) {
    const Index small = divide_up(width, factor);
    range = {-round_up(small / 5 + 1, Range::multiple), round_up(small * 2 / 5 + 1, Range::multiple)};
  }

  /// The open ends of the request's range, for a scene with these extreme disparities. The margins are for things that
  /// are too thin for the copies.
  Range holding(Index far, Index nearest, const Request& request) const {
    Range chosen = request.range();
    if (!request.min && far < -2 * factor)
      chosen.min = -std::min(round_up(-far * 5 / 4 + 2 * factor, Range::multiple), Range::limit);
    const Index enough = round_up(std::max<Index>(nearest, 0) * 5 / 4 + 6 * factor, 32);
    if (!request.max) chosen.max = std::min(std::max(enough, chosen.min + 64), Range::limit);
    return chosen;
  }

  /// Sets the result's range and adds its warnings. `match(left, right)` gives the copies' disparity.
  template <class Match>
  void run(const Tensor<float>& left, const Tensor<float>& right, const Match& match, const Request& request,
           Estimate& result) const {
    const Tensor<float> l = shrink(left, factor), r = shrink(right, factor);
    if (max(abs(l - r)).item() == 0) result.warnings.emplace_back("the two views are the same picture");
    const Tensor<float> coarse = match(l, r);
    const bool swapped = judge(tie_corners(left, right, coarse, factor), left.size(1), request, result.warnings);

    const std::vector<float> found = confirmed_disparities(l, r, coarse);
    const Index count = std::ssize(found);
    if (swapped || count < coarse.count() / 80 + 10) return;  // Too few to go by.
    const auto full_size = [&](Index rank) { return std::lround(found[rank] * static_cast<float>(factor)); };
    const Index far = full_size(count / 50), near = full_size(count - 1 - count / 100);
    result.range = holding(far, full_size(count - 3), request);
    if (request.max && near > *request.max) {
      result.warnings.push_back(join("the scene is nearer than the range allows: disparities reach about ", near,
                                     " px, but the search ends at ", *request.max));
    }
    if (request.min && far < *request.min - 2 * factor) {
      result.warnings.push_back(join("the scene is farther than the range allows: disparities fall to about ", far,
                                     " px, but the search starts at ", *request.min));
    }
  }
};

}  // namespace agd::stereo
