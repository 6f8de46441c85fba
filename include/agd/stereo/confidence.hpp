#pragma once

#include "agd/models/agdnet.hpp"

namespace agd::stereo {

/// A level's probability times its distance from the answer. Distances are capped, as a far miss is no worse than a
/// near one, and the first part is forgiven, as an answer between two levels must share its probability with both.
struct ExpectedMiss {
  template <class T>
  AGD_HOST_DEVICE T operator()(T probability, T level, T answer) const {
    return probability * std::clamp(std::abs(level - answer) - T(0.8), T(0), T(1));
  }
};

/// From 0 to 1 for each pixel, [N, H, W]: how much of its distribution over disparities lies near the peak.
template <class Tensor>
Tensor confidence_of(const agdnet::Estimate<Tensor>& estimate) {
  const NoTape no_tape;
  const Tensor& scores = estimate.scores;
  const Shape kept = scores.shape().with(1, 1);
  const Tensor levels = reshape(Tensor::arange(scores.size(1)), {-1, 1, 1});
  const auto peak = peak_expectation(scores);
  const Tensor miss = reduce(Add{}, kept, ExpectedMiss{}, peak.probabilities, levels, reshape(peak.level, kept));
  const Shape padded{kept[0], 4 * kept[2], 4 * kept[3]}, &wanted = estimate.disparity.shape();
  const Tensor all = upsample(relu(1 - reshape(miss, {kept[0], kept[2], kept[3]})), padded);
  return slice(slice(all, 1, padded[1] - wanted[1], padded[1]), 2, 0, wanted[2]);
}

}  // namespace agd::stereo
