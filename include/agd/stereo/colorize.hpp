#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "agd/core/float_bits.hpp"
#include "agd/core/indices.hpp"
#include "agd/core/tensor.hpp"

namespace agd::stereo {

/// The disparities at the two ends of the palette.
struct ColorScale {
  float far = 0, near = 1;
};

/// A scale that spans all but the outer half percent at each end, so that a few stray pixels do not flatten it.
inline ColorScale fit_color_scale(const Tensor<float>& disparity) {
  std::vector<float> values = disparity.to_vector();
  std::erase_if(values, [](float d) { return !is_finite(d); });
  if (values.empty()) return {};
  const auto ranked = [&](std::size_t rank) {
    std::nth_element(values.begin(), values.begin() + static_cast<Index>(rank), values.end());
    return values[rank];
  };
  const float far = ranked(values.size() / 200);
  return {far, std::max(far + 1, ranked(values.size() - 1 - values.size() / 200))};
}

/// An [H, W] map as an RGB picture: far is dark blue, near is red, unknown is black.
inline Tensor<float> colorize(const Tensor<float>& disparity, const ColorScale& scale) {
  require(disparity.rank() == 2 && scale.far < scale.near, "colorize: cannot show ", disparity.shape(), " from ",
          scale.far, " to ", scale.near);
  constexpr std::array<std::array<float, 3>, 7> palette{{{0.12F, 0.08F, 0.35F},
                                                         {0.20F, 0.40F, 0.90F},
                                                         {0.10F, 0.78F, 0.85F},
                                                         {0.40F, 0.90F, 0.35F},
                                                         {0.97F, 0.85F, 0.20F},
                                                         {0.96F, 0.45F, 0.10F},
                                                         {0.65F, 0.05F, 0.08F}}};
  auto picture = Tensor<float>::zeros({disparity.size(0), disparity.size(1), 3});
  for (const auto [y, x] : indices<2>(disparity.shape())) {
    if (!is_finite(disparity(y, x))) continue;
    const float position = std::clamp((disparity(y, x) - scale.far) / (scale.near - scale.far), 0.F, 1.F) * 6;
    const int stop = std::min(static_cast<int>(position), 5);
    for (int c = 0; c < 3; ++c) {
      picture(y, x, c) = std::lerp(palette[stop][c], palette[stop + 1][c], position - static_cast<float>(stop));
    }
  }
  return picture;
}

inline Tensor<float> colorize(const Tensor<float>& disparity) {
  return colorize(disparity, fit_color_scale(disparity));
}

}  // namespace agd::stereo
