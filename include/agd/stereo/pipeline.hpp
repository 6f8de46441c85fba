#pragma once

// One match from start to end, whatever the network: the coarse pass, the pass for each view, and the cross check.

#include <functional>

#include "agd/ops/layout.hpp"
#include "agd/ops/upsample.hpp"
#include "agd/stereo/buffers.hpp"
#include "agd/stereo/coarse_pass.hpp"
#include "agd/stereo/pair.hpp"
#include "agd/stereo/plan.hpp"

namespace agd::stereo {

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

/// One run of the network.
struct Pass {
  Range range;
  bool confidence, coarse;
  std::function<void(double)> report;  ///< Takes the share of the pass that is done, and may throw.
};

/// What the pipeline needs of a network.
struct Passes {
  virtual ~Passes() = default;
  virtual void require_memory(const Plan& plan) const = 0;
  /// The disparity and perhaps the confidence, [1 or 2, H, W].
  virtual Tensor<float> run(const Pass& pass, const Tensor<float>& left, const Tensor<float>& right) const = 0;
};

class Pipeline {
 public:
  Pipeline(const Passes& passes, const Request& request) : passes_(passes), request_(request) {}

  Estimate run(const Image& left_image, const Image& right_image) {
    const NoTape no_tape;
    const Index width = left_image.width(), height = left_image.height();
    require_pair({height, width, 3}, {right_image.height(), right_image.width(), 3});
    Estimate result{.range = request_.range()};
    const bool surveyed = CoarsePass::wanted(width, height, request_);
    // Until the coarse pass has chosen, only the narrowest range is certain.
    const Range certain = surveyed && !request_.max ? Range{result.range.min, result.range.min + 1} : result.range;
    passes_.require_memory(Plan::of(width, height, certain, request_));
    report(0);
    const Tensor<float> left = left_image.rgb(), right = right_image.rgb();
    require(is_finite(sum(left).item() + sum(right).item()), "a view holds NaN or infinity");
    if (surveyed) survey(left, right, result);

    const Plan plan = Plan::of(width, height, result.range, request_);
    if (result.range != certain) passes_.require_memory(plan);
    result.range = plan.searched();
    result.reduction = plan.reduction;
    const bool both_views = request_.right_view || request_.cross_check;
    const Tensor<float> maps = match(left, right, plan, request_.confidence, both_views ? (1 + done_) / 2 : 1);
    result.disparity = maps.viewed_at(0);
    if (request_.confidence) result.confidence = maps.viewed_at(1);
    // In a mirror, the right view is the left one.
    if (both_views)
      add_right_view(mirrored(match(mirrored(right), mirrored(left), plan, /*confidence=*/false, 1).viewed_at(0)),
                     result);
    report(1);
    return result;
  }

 private:
  static Tensor<float> mirrored(const Tensor<float>& x) { return x.viewed(x.view().flip(1)).clone(); }

  void report(double done) const {
    if (request_.stop.stop_requested()) throw Cancelled();
    if (request_.progress) request_.progress(done);
  }

  /// For a pass that takes the progress from where it is to `end`.
  std::function<void(double)> reporting_until(double end) {
    return [this, start = std::exchange(done_, end), end](double share) { report(start + (end - start) * share); };
  }

  void survey(const Tensor<float>& left, const Tensor<float>& right, Estimate& result) {
    const CoarsePass coarse(left.size(1), left.size(0));
    const Pass pass{coarse.range, /*confidence=*/false, /*coarse=*/true, reporting_until(0.1)};
    const auto match = [&](const Tensor<float>& l, const Tensor<float>& r) {
      return passes_.run(pass, l, r).viewed_at(0);
    };
    coarse.run(left, right, match, request_, result);
  }

  Tensor<float> match(const Tensor<float>& left, const Tensor<float>& right, const Plan& plan, bool confidence,
                      double end) {
    const Index factor = plan.reduction;
    const Pass pass{plan.reduced_range(), confidence, /*coarse=*/false, reporting_until(end)};
    Tensor<float> small = passes_.run(pass, shrink(left, factor), shrink(right, factor));
    if (factor == 1) return small;
    const Tensor<float> large = upsample(small, {small.size(0), small.size(1) * factor, small.size(2) * factor});
    const Tensor<float> units = slice(Tensor<float>::from({2, 1, 1}, {float(factor), 1}), 0, 0, small.size(0));
    return slice(slice(large, 1, 0, plan.height), 2, 0, plan.width) * units;
  }

  void add_right_view(const Tensor<float>& other, Estimate& result) const {
    const Tensor<float> own = result.disparity;
    if (request_.cross_check) result.disparity = cross_checked(own, other, -1);
    if (request_.cross_check && request_.confidence) {
      result.confidence =
          map([](float trust, float d) { return is_finite(d) ? trust : 0; }, result.confidence, result.disparity);
    }
    if (request_.right_view) result.right_disparity = request_.cross_check ? cross_checked(other, own, 1) : other;
  }

  const Passes& passes_;
  const Request& request_;
  double done_ = 0;
};

}  // namespace agd::stereo
