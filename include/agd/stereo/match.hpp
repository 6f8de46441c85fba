#pragma once

// One run of the network, on tensors of its own device. `Matcher` builds on this.

#include <memory>

#include "agd/core/float_bits.hpp"
#include "agd/nn/replayed.hpp"
#include "agd/ops/reduce.hpp"
#include "agd/stereo/confidence.hpp"
#include "agd/stereo/pair.hpp"
#include "agd/stereo/request.hpp"

namespace agd::stereo {

/// Matches one pair after another. With `Stored` = `bf16`, activations take half the memory. On a GPU, pairs of one
/// size replay a graph, and one thread at a time may use it.
template <class Tensor, class Stored = float>
class DeviceMatcher {
  static_assert(Range::multiple == agdnet::Network<Tensor>::multiple);

 public:
  explicit DeviceMatcher(const agdnet::Network<Tensor>& network, const Range& range = {})
      : DeviceMatcher(std::make_shared<const agdnet::Network<Tensor>>(network), range) {}

  DeviceMatcher(const std::shared_ptr<const agdnet::Network<Tensor>>& network, const Range& range)
      : alone_([=](const std::vector<Tensor>& views) { return estimate(*network, views, range, false); }),
        with_confidence_([=](const std::vector<Tensor>& views) { return estimate(*network, views, range, true); }) {
    range.check();
  }

  /// The left view's disparity, [H, W], of a rectified pair of RGB images from 0 to 1, [H, W, 3].
  Tensor operator()(const Tensor& left, const Tensor& right) {
    const Tensor found = maps(left, right, /*confidence=*/false);
    return found.viewed_at(0);
  }

  /// That, and if asked how far to trust each pixel, from 0 to 1: [1 or 2, H, W].
  Tensor maps(const Tensor& left, const Tensor& right, bool confidence) {
    require_pair(left.shape(), right.shape());
    const NoTape no_tape;
    nn::Replayed<Tensor>& network = confidence ? with_confidence_ : alone_;
    const auto gain = exposure_gain(std::max(max(left).item(), max(right).item()));
    Tensor found = gain == 1 ? network({left, right}) : network({left * gain, right * gain});
    require(is_finite(sum(found).item()),
            "the disparities are not finite: the weights come from a run that diverged, or an image holds NaN");
    return found;
  }

 private:
  static Tensor estimate(const agdnet::Network<Tensor>& network, const std::vector<Tensor>& views, const Range& range,
                         bool with_confidence) {
    const Index height = views[0].size(0), width = views[0].size(1);
    // The network searches from 0, so one view is moved to the right until `min` is there.
    const Index left_shift = std::max<Index>(0, -range.min), right_shift = std::max<Index>(0, range.min);
    const auto shifted = [&](const Tensor& rgb, Index shift) {
      const Tensor image = imagenet::normalize(reshape(rgb, {1, height, width, 3}));
      return slice(network.extend(image, 2, shift, left_shift), 2, 0, width + left_shift);
    };
    const Tensor left = shifted(views[0], left_shift), right = shifted(views[1], right_shift);
    const auto answer = network.template estimates<Stored>(left, right, range.max - range.min).back();
    Tensor maps = answer.disparity + static_cast<typename Tensor::Element>(range.min);
    if (with_confidence) maps = concat({maps, confidence_of(answer)}, 0);
    return slice(maps, 2, left_shift, left_shift + width).dense();
  }

  nn::Replayed<Tensor> alone_, with_confidence_;
};

/// The same for one pair.
template <class Stored = float, class Tensor>
Tensor match(const agdnet::Network<Tensor>& network, const Tensor& left, const Tensor& right, const Range& range = {}) {
  return DeviceMatcher<Tensor, Stored>(network, range)(left, right);
}

}  // namespace agd::stereo
