#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "agd/stereo/truth.hpp"

namespace agd::stereo {

/// KITTI 2015's colours. From one to the next the error doubles, and the second half are D1 outliers.
constexpr std::array<std::array<int, 3>, 10> error_colors{{{49, 54, 149},
                                                           {69, 117, 180},
                                                           {116, 173, 209},
                                                           {171, 217, 233},
                                                           {224, 243, 248},
                                                           {254, 224, 144},
                                                           {253, 174, 97},
                                                           {244, 109, 67},
                                                           {215, 48, 39},
                                                           {165, 0, 38}}};

/// The errors of an estimate without holes, as KITTI pictures them: black without truth, and dimmed where `visible`,
/// if defined, is unknown. A pixel is painted as a square of nine, so that sparse truth shows.
inline Tensor<float> error_map(const Tensor<float>& estimate, const Tensor<float>& truth,
                               const Tensor<float>& visible = {}) {
  require(truth.rank() == 2 && estimate.shape() == truth.shape() &&
              (!visible.defined() || visible.shape() == truth.shape()),
          "error_map: the estimate is ", estimate.shape(), " but the truth is ", truth.shape());
  const Index height = truth.size(0), width = truth.size(1);
  auto picture = Tensor<float>::zeros({height, width, 3});
  for (const auto [y, x] : indices<2>(truth.shape())) {
    if (y == 0 || x == 0 || y == height - 1 || x == width - 1 || !is_finite(truth(y, x))) continue;
    const float error = std::abs(estimate(y, x) - truth(y, x));
    const float severity = error / std::max(3.F, std::abs(truth(y, x)) / 20);
    const int bin = std::ilogb(std::clamp(severity, 1 / 32.F, 16.F)) + 5;
    const int dimming = visible.defined() && !is_finite(visible(y, x)) ? 2 : 1;
    for (int c = 0; c < 3; ++c) {
      const int level = error_colors[bin][c] / dimming;
      for (int i = 0; i < 9; ++i) picture(y - 1 + i / 3, x - 1 + i % 3, c) = static_cast<float>(level) / 255;
    }
  }
  return picture;
}

}  // namespace agd::stereo
