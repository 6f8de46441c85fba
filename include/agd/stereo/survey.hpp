#pragma once

// What a coarse disparity map tells about a pair. The network's word is never taken alone: a match counts only where
// the two patches really look alike.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <tuple>
#include <vector>

#include "agd/core/indices.hpp"
#include "agd/core/tensor.hpp"

namespace agd::stereo {

/// The means of squares of `factor` pixels, with the edge repeated to fill the last ones.
inline Tensor<float> shrink(const Tensor<float>& image, Index factor) {
  if (factor == 1) return image;
  const Index height = image.size(0), width = image.size(1);
  auto small = Tensor<float>::zeros({divide_up(height, factor), divide_up(width, factor), 3});
  const float share = 1 / static_cast<float>(factor * factor);
  parallel_for(small.size(0), [&](Index row) {
    for (const auto [dy, column, dx] : indices<3>({factor, small.size(1), factor})) {
      const Index y = std::min(row * factor + dy, height - 1), x = std::min(column * factor + dx, width - 1);
      for (int c = 0; c < 3; ++c) small(row, column, c) += share * image(y, x, c);
    }
  });
  return small;
}

namespace surveying {

/// A square of an image's green channel, with samples `step` apart.
struct Patch {
  const Tensor<float>& image;
  Index y, x, radius, step = 1;

  bool fits() const {
    const Index reach = (radius + 1) * step;
    return y >= reach && x >= reach && y + reach < image.size(0) && x + reach < image.size(1);
  }

  /// Calls `visit(slope across, slope down)` for each sample.
  template <class Visit>
  void for_each_slope(const Visit& visit) const {
    const Index across = step * image.view().strides[1], down = step * image.view().strides[0];
    for (Index i = -radius; i <= radius; ++i) {
      const float* at = &image(y, x, 1) + i * down - radius * across;
      for (Index j = -radius; j <= radius; ++j, at += across) visit(at[across] - at[-across], at[down] - at[-down]);
    }
  }

  /// The slopes across, and if asked those down, as a vector of length 1. It is empty off the image.
  void describe(bool both, std::vector<float>& slopes) const {
    slopes.clear();
    if (!fits()) return;
    float squares = 1e-12F;
    for_each_slope([&](float across, float down) {
      slopes.push_back(across);
      if (both) slopes.push_back(down);
      squares += across * across + (both ? down * down : 0);
    });
    for (const float scale = 1 / std::sqrt(squares); float& slope : slopes) slope *= scale;
  }

  /// Large where the patch could not slide in any direction unnoticed.
  float cornerness() const {
    float xx = 0, xy = 0, yy = 0;
    if (fits()) for_each_slope([&](float a, float b) { xx += a * a, xy += a * b, yy += b * b; });
    return xx + yy - std::hypot(xx - yy, 2 * xy);
  }
};

/// From −1 to 1.
inline float likeness(const std::vector<float>& a, const std::vector<float>& b) {
  return a.size() == b.size() ? std::inner_product(a.begin(), a.end(), b.begin(), 0.F) : 0;
}

}  // namespace surveying

/// The disparities, in order, that the views bear out.
inline std::vector<float> confirmed_disparities(const Tensor<float>& left, const Tensor<float>& right,
                                                const Tensor<float>& disparity) {
  using namespace surveying;
  std::vector<float> confirmed, own, other;
  for (const auto [row, column] : indices<2>({left.size(0) / 2, left.size(1) / 2})) {
    const Index y = 2 * row, x = 2 * column;
    Patch{left, y, x, 4}.describe(/*both=*/false, own);
    Patch{right, y, x - std::lround(disparity(y, x)), 4}.describe(/*both=*/false, other);
    if (likeness(own, other) > 0.8F) confirmed.push_back(disparity(y, x));
  }
  std::ranges::sort(confirmed);
  return confirmed;
}

/// Where a corner of the left view is in the right one: `disparity` pixels to the left and `drop` pixels lower.
struct Tie {
  Index disparity, drop;
};

/// For the best corner in each of some 100 cells, the same corner near where `coarse` puts it, if it is there. That
/// map is `factor` times smaller than the views.
inline std::vector<std::optional<Tie>> tie_corners(const Tensor<float>& left, const Tensor<float>& right,
                                                   const Tensor<float>& coarse, Index factor) {
  using namespace surveying;
  const Index step = divide_up(factor, 4), cell = std::lround(std::sqrt(static_cast<double>(left.count()) / 300)) + 1;
  std::vector<std::optional<Tie>> ties;
  std::vector<float> own, other;
  for (const auto [row, column] : indices<2>({left.size(0) / cell, left.size(1) / cell})) {
    float best = 0;
    Index y = 0, x = 0;
    for (const auto [i, j] : indices<2>({6, 6})) {
      const Patch patch{left, row * cell + i * cell / 6, column * cell + j * cell / 6, 4, step};
      if (const float score = patch.cornerness(); score > best)
        std::tie(best, y, x) = std::tuple{score, patch.y, patch.x};
    }
    if (best == 0) continue;
    Patch{left, y, x, 4, step}.describe(/*both=*/true, own);
    const Index guess = std::lround(coarse(y / factor, x / factor) * static_cast<float>(factor));
    std::optional<Tie>& tie = ties.emplace_back();
    best = 0.75F;
    for (const auto [i, j] : indices<2>({25, 13})) {
      const Tie trial{guess + (j - 6) * step, (i - 12) * step};
      Patch{right, y + trial.drop, x - trial.disparity, 4, step}.describe(/*both=*/true, other);
      if (const float score = likeness(own, other); score > best) std::tie(best, tie) = std::pair{score, trial};
    }
  }
  return ties;
}

}  // namespace agd::stereo
