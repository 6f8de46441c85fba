#pragma once

#include <cmath>

#include "agd/core/float_bits.hpp"
#include "agd/core/indices.hpp"
#include "agd/core/tensor.hpp"

namespace agd::stereo {

/// Errors over the pixels whose truth is finite. Shares are in percent.
struct Scores {
  double epe = 0;                       ///< The mean error, in pixels.
  double d1 = 0;                        ///< Off by more than 3 px and more than 5%.
  double bad1 = 0, bad2 = 0, bad3 = 0;  ///< Off by more than 1, 2 and 3 px.
};

inline Scores score(const Tensor<float>& estimate, const Tensor<float>& truth) {
  require(estimate.rank() == 2 && estimate.shape() == truth.shape(), "score: the estimate is ", estimate.shape(),
          " but the truth is ", truth.shape());
  Scores sums;
  double known = 0;
  for (const auto [y, x] : indices<2>(truth.shape())) {
    if (!is_finite(truth(y, x))) continue;
    require(is_finite(estimate(y, x)), "score: the estimate has no value at x = ", x, ", y = ", y);
    const double error = std::abs(estimate(y, x) - truth(y, x));
    known += 1;
    sums.epe += error;
    sums.d1 += error > 3 && error > 0.05 * truth(y, x) ? 100 : 0;
    sums.bad1 += error > 1 ? 100 : 0;
    sums.bad2 += error > 2 ? 100 : 0;
    sums.bad3 += error > 3 ? 100 : 0;
  }
  require(known > 0, "score: no pixel of the truth is known");
  return {sums.epe / known, sums.d1 / known, sums.bad1 / known, sums.bad2 / known, sums.bad3 / known};
}

}  // namespace agd::stereo
