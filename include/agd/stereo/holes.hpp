#pragma once

#include <algorithm>

#include "agd/core/float_bits.hpp"
#include "agd/stereo/pair.hpp"

namespace agd::stereo {

/// Fills an estimate as KITTI does: a gap in a row takes the smaller of its neighbours, which is the background.
/// Rows without any value are then filled from above and below. A map without any value stays as it is.
inline Tensor<float> fill_holes(const Tensor<float>& estimate) {
  require(estimate.rank() == 2, "fill_holes: the map must be [H, W], not ", estimate.shape());
  const auto fill_rows = [](const View<float>& map) {
    const Index width = map.shape[1];
    for (Index y = 0; y < map.shape[0]; ++y) {
      for (Index start = 0, end = 0; start < width; start = ++end) {
        while (end < width && !is_finite(map(y, end))) ++end;
        if (end - start == width) break;
        const float value = std::min(map(y, start > 0 ? start - 1 : end), map(y, end < width ? end : start - 1));
        for (Index x = start; x < end; ++x) map(y, x) = value;
      }
    }
  };
  Tensor<float> filled = estimate.clone();
  fill_rows(filled.view());
  fill_rows(filled.view().permute({1, 0}));
  return filled;
}

}  // namespace agd::stereo
