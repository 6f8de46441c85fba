#pragma once

#include <cmath>

#include "agd/core/float_bits.hpp"
#include "agd/models/agdnet.hpp"
#include "agd/nn/replayed.hpp"
#include "agd/ops/reduce.hpp"

namespace agd::stereo {

/// The disparities to search: from `min` up to, but without, `max`. The span is rounded up to a multiple of 16.
struct Range {
  static constexpr Index limit = 4096;
  Index min = 0, max = 192;
};

/// Cameras put 10, 12 or 14 bits into files of 16, which then read as nearly black. This power of two undoes that.
template <class T>
T exposure_gain(T brightest) {
  return brightest > 0 && brightest < T(0.25) ? std::exp2(std::floor(-std::log2(brightest))) : 1;
}

/// Matches one pair after another. With `Stored` = `bf16`, activations take half the memory. On a GPU, pairs of one
/// size replay a graph, and one thread at a time may use a matcher.
template <class Tensor, class Stored = float>
class Matcher {
 public:
  explicit Matcher(const agdnet::Network<Tensor>& network, const Range& range = {})
      : estimate_([=](const std::vector<Tensor>& views) { return estimate(network, views, range); }) {
    require(-Range::limit <= range.min && range.min < range.max && range.max <= Range::limit,
            "cannot search disparities from ", range.min, " to ", range.max,
            ": the minimum must be below the maximum, and both within ", Range::limit, " of 0");
  }

  /// The left view's disparity, [H, W], of a rectified pair of RGB images from 0 to 1, [H, W, 3].
  Tensor operator()(const Tensor& left, const Tensor& right) {
    require(left.rank() == 3 && right.rank() == 3 && left.size(2) == 3 && right.size(2) == 3 && left.count() > 0,
            "match: the views ", left.shape(), " and ", right.shape(), " must be [H, W, 3]");
    require(left.shape() == right.shape(), "the views differ in size: the left is ", left.size(1), "x", left.size(0),
            " and the right ", right.size(1), "x", right.size(0));
    const NoTape no_tape;
    const auto gain = exposure_gain(std::max(max(left).item(), max(right).item()));
    Tensor disparity = gain == 1 ? estimate_({left, right}) : estimate_({left * gain, right * gain});
    require(is_finite(sum(disparity).item()),
            "the disparities are not finite: the weights come from a run that diverged, or an image holds NaN");
    return disparity;
  }

 private:
  static Tensor estimate(const agdnet::Network<Tensor>& network, const std::vector<Tensor>& views, const Range& range) {
    const Index height = views[0].size(0), width = views[0].size(1);
    // The network searches from 0, so one view is moved to the right until `min` is there.
    const Index left_shift = std::max<Index>(0, -range.min), right_shift = std::max<Index>(0, range.min);
    const auto shifted = [&](const Tensor& rgb, Index shift) {
      const Tensor image = agdnet::normalize(reshape(rgb, {1, height, width, 3}));
      return slice(pad(image, 2, shift, left_shift), 2, 0, width + left_shift);
    };
    const Tensor left = shifted(views[0], left_shift), right = shifted(views[1], right_shift);
    const Tensor disparity = network.template estimates<Stored>(left, right, range.max - range.min).back().disparity;
    return reshape(slice(disparity, 2, left_shift, left_shift + width), {height, width}) +
           static_cast<typename Tensor::Element>(range.min);
  }

  nn::Replayed<Tensor> estimate_;
};

/// The same for one pair.
template <class Stored = float, class Tensor>
Tensor match(const agdnet::Network<Tensor>& network, const Tensor& left, const Tensor& right, const Range& range = {}) {
  return Matcher<Tensor, Stored>(network, range)(left, right);
}

}  // namespace agd::stereo
