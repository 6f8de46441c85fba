#pragma once

// Resizing of disparity maps and blurring of images, on the calling thread.

#include <algorithm>
#include <cmath>
#include <vector>

#include "agd/core/float_bits.hpp"
#include "agd/io/resize.hpp"
#include "agd/stereo/pair.hpp"

namespace agd::stereo {

using io::Axis;

/// Interpolates only among four known pixels of one surface, and elsewhere takes the nearest pixel, known or not. So
/// sparse truth keeps its density, and no value is made up at a hole or between two depths.
inline Tensor<float> resample_disparity(const Tensor<float>& disparity, const Axis& rows, const Axis& columns) {
  constexpr float largest_step = 1;
  const std::vector<Axis::Tap> across = columns.taps(disparity.size(1));
  const auto scale = static_cast<float>(columns.scale);
  auto result = Tensor<float>::empty({rows.count, columns.count});
  float* to = result.data();
  for (const Axis::Tap& row : rows.taps(disparity.size(0))) {
    for (const Axis::Tap& column : across) {
      const float a = disparity(row.low, column.low), b = disparity(row.low, column.high);
      const float c = disparity(row.high, column.low), d = disparity(row.high, column.high);
      const bool smooth = is_finite(a + b + c + d) && std::max({a, b, c, d}) - std::min({a, b, c, d}) <= largest_step;
      const float value =
          smooth ? row.between(column.between(a, b), column.between(c, d)) : disparity(row.nearest(), column.nearest());
      *to++ = row.inside && column.inside && is_finite(value) ? scale * value : unknown;
    }
  }
  return result;
}

/// A Gaussian blur of a dense [H, W, 3] image, in place. Beyond the image, its edges repeat.
inline void blur(const Tensor<float>& image, double deviation) {
  const Index height = image.size(0), length = 3 * image.size(1),
              radius = static_cast<Index>(std::ceil(2.5 * deviation));
  std::vector<float> weights;
  float total = 0;
  for (Index i = -radius; i <= radius; ++i)
    total += weights.emplace_back(std::exp(-static_cast<double>(i * i) / (2 * deviation * deviation)));

  const std::vector<float> source = image.to_vector();
  std::vector<float> padded(length + 6 * radius);
  float* line = &padded[3 * radius];
  const auto convolve = [&](float* to, const auto& shifted) {
    std::fill_n(to, length, 0.F);
    for (Index i = -radius; i <= radius; ++i) {
      const auto add = [weight = weights[i + radius] / total](float& sum, float value) { sum += weight * value; };
      loops::dense_row(length, add, to, shifted(i));
    }
  };
  for (Index y = 0; y < height; ++y) {
    convolve(line, [&](Index i) { return &source[std::clamp<Index>(y + i, 0, height - 1) * length]; });
    for (Index i = 0; i < 3 * radius; ++i) {
      padded[i] = line[i % 3];
      line[length + i] = line[length - 3 + i % 3];
    }
    convolve(&image(y), [&](Index i) { return line + 3 * i; });
  }
}

}  // namespace agd::stereo
