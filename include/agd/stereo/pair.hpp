#pragma once

#include <cmath>
#include <limits>

#include "agd/core/tensor.hpp"

namespace agd::stereo {

/// What a disparity map holds where it has no value. Anything else that is not finite means the same.
constexpr float unknown = std::numeric_limits<float>::infinity();

/// A rectified pair with its truth.
struct Pair {
  Tensor<float> left, right;  ///< RGB from 0 to 1, [H, W, 3].
  Tensor<float> disparity;    ///< The left view's, [H, W].
};

/// A pair is dark if none of its values reaches this.
constexpr float least_white = 0.25F;

/// Cameras put 10, 12 or 14 bits into files of 16, which then read as nearly black. This power of two undoes that.
template <class T>
T exposure_gain(T brightest) {
  return brightest > 0 && brightest < T(least_white) ? std::exp2(std::floor(-std::log2(brightest))) : 1;
}

}  // namespace agd::stereo
