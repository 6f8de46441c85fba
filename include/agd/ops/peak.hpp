#pragma once

#include <cmath>

#include "agd/core/places.hpp"
#include "agd/ops/softmax.hpp"

namespace agd {

/// How many levels on each side of the best one belong to the peak. More would take in the surface behind an edge.
inline constexpr int peak_reach = 1;

/// One pixel's best level, and the expectation and the mass around it. The arrays are [N, levels, pixels].
template <class T>
struct FindPeak {
  const T *scores, *probabilities;
  Index levels, pixels;

  AGD_HOST_DEVICE void operator()(T& best, T& level, T& mass, int n, int pixel) const {
    const Index start = n * levels * pixels + pixel;
    Index top = 0;
    T highest = scores[start];
    for (Index k = 1; k < levels; ++k) {
      const T score = scores[start + k * pixels];
      top = score >= highest ? k : top;
      highest = std::max(highest, score);
    }
    T sum = 0, moment = 0;
    for (Index k = std::max<Index>(0, top - peak_reach); k <= std::min(levels - 1, top + peak_reach); ++k) {
      sum += probabilities[start + k * pixels];
      moment += probabilities[start + k * pixels] * T(k);
    }
    best = T(top);
    level = moment / sum;
    mass = sum;
  }
};

struct NearPeak {
  template <class T>
  AGD_HOST_DEVICE T operator()(T probability, T level, T best) const {
    return std::abs(level - best) > peak_reach ? 0 : probability;
  }
};

template <class Tensor>
struct Peak {
  Tensor level;          ///< With a fraction.
  Tensor mass;           ///< The share of the whole softmax that lies near the peak. It has no gradient.
  Tensor probabilities;  ///< That softmax, [N, levels, h, w], likewise.
};

/// The expected level under a softmax of the best level and its two neighbours: [N, levels, h, w] → [N, h, w]. Unlike
/// the expectation over all levels, it never lands between two rival matches.
template <std::floating_point T, class Device>
Peak<Tensor<T, Device>> peak_expectation(const Tensor<T, Device>& scores) {
  require(scores.rank() == 4 && scores.count() > 0, "peak_expectation: the scores ", scores.shape(),
          " must be [N, levels, h, w]");
  const Shape kept = scores.shape().with(1, 1), flat{kept[0], kept[2], kept[3]};
  const auto dense = scores.dense(), probabilities = [&] {
    const NoTape no_tape;
    return softmax(dense, 1);
  }();
  const auto best = dense.empty(kept), level = dense.empty(kept), mass = dense.empty(kept);
  const FindPeak<T> find{dense.data(), probabilities.data(), scores.size(1), kept[2] * kept[3]};
  for_each_place(Device{}, find, kept[0], find.pixels, best, level, mass);
  const auto backward = [=](const auto& dy) {
    const auto levels = reshape(best.arange(probabilities.size(1)), {-1, 1, 1});
    return Gradients{map(NearPeak{}, probabilities, levels, best) * (levels - level) * (dy / mass)};
  };
  return {reshape(record(level, {scores}, backward), flat), reshape(mass, flat), probabilities};
}

}  // namespace agd
