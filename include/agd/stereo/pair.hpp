#pragma once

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

}  // namespace agd::stereo
