#pragma once

#include <cmath>
#include <limits>

#include "agd/core/float_bits.hpp"
#include "agd/core/tensor.hpp"

namespace agd::stereo {

/// What a disparity map holds where it has no value. Anything else that is not finite means the same.
constexpr float unknown = std::numeric_limits<float>::infinity();

/// A rectified pair with its truth.
struct Pair {
  Tensor<float> left, right;  ///< RGB from 0 to 1, [H, W, 3].
  Tensor<float> disparity;    ///< The left view's, [H, W].
};

inline void require_pair(const Shape& left, const Shape& right) {
  require(left.rank() == 3 && right.rank() == 3 && left[2] == 3 && right[2] == 3 && left.count() > 0,
          "match: the views ", left, " and ", right, " must be [H, W, 3]");
  require(left == right, "the views differ in size: the left is ", left[1], "x", left[0], " and the right ", right[1],
          "x", right[0]);
}

/// A pair is dark if none of its values passes this.
constexpr float least_white = 0.25F;

/// Cameras put 10, 12 or 14 bits into samples of 16, which then read as nearly black, and floats often run up to 255.
/// This power of four undoes both.
template <class T>
T exposure_gain(T brightest) {
  const bool usual = !is_finite(brightest) || brightest < T(1e-30) || (brightest > T(least_white) && brightest <= 2);
  return usual ? 1 : std::exp2(2 * std::floor(-std::log2(brightest) / 2));
}

}  // namespace agd::stereo
