#pragma once

#include <cmath>

#include "agd/ops/softmax.hpp"

namespace agd {

struct LevelIfPeak {
  template <class T>
  AGD_HOST_DEVICE T operator()(T score, T peak, T level) const {
    return score == peak ? level : 0;
  }
};

struct NearPeak {
  template <class T>
  AGD_HOST_DEVICE T operator()(T probability, T level, T peak_level) const {
    return std::abs(level - peak_level) > 2 ? 0 : probability;
  }
};

template <class Tensor>
struct Peak {
  Tensor level;  ///< With a fraction.
  Tensor mass;   ///< The share of the whole softmax that lies near the peak. It has no gradient.
};

/// The expected level under a softmax of the best level and the two on each side: [N, levels, h, w] → [N, h, w]. Unlike
/// the expectation over all levels, it never lands between two rival matches.
template <std::floating_point T, class Device>
Peak<Tensor<T, Device>> peak_expectation(const Tensor<T, Device>& scores) {
  require(scores.rank() == 4 && scores.count() > 0, "peak_expectation: the scores ", scores.shape(),
          " must be [N, levels, h, w]");
  const Shape kept = scores.shape().with(1, 1), flat{kept[0], kept[2], kept[3]};
  const auto levels = reshape(scores.arange(scores.size(1)), {-1, 1, 1});
  const auto probabilities = [&] {
    const NoTape no_tape;
    return softmax(scores, 1);
  }();
  const auto peak = reduce(Larger{}, kept, Identity{}, scores);
  const auto weights =
      map(NearPeak{}, probabilities, levels, reduce(Larger{}, kept, LevelIfPeak{}, scores, peak, levels));
  const auto near = reduce(Add{}, kept, Identity{}, weights);
  const auto level = map(Divide{}, reduce(Add{}, kept, Multiply{}, weights, levels), near);
  const auto backward = [=](const auto& dy) { return Gradients{weights * (levels - level) * (dy / near)}; };
  return {reshape(record(level, {scores}, backward), flat), reshape(near, flat)};
}

}  // namespace agd
