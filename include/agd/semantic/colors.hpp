#pragma once

// The paper's changes of colour. Each works in place on a dense [H, W, 3] image from 0 to 1, on the calling thread, and
// rounds to 8 bits.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "agd/core/indices.hpp"
#include "agd/core/random.hpp"

namespace agd::semantic::colors {

using Image = Tensor<float>;
using Rgb = std::array<float, 3>;

inline int level(float value) { return int(std::lrint(std::clamp(value, 0.F, 1.F) * 255)); }
inline float luma(const Rgb& c) { return 0.299F * c[0] + 0.587F * c[1] + 0.114F * c[2]; }

inline std::span<Rgb> pixels(const Image& image) {
  return {reinterpret_cast<Rgb*>(image.data()), std::size_t(image.count() / 3)};
}

/// Replaces each value by `f(its pixel, its channel)`.
template <class F>
void change(const Image& image, const F& f) {
  for (Rgb& pixel : pixels(image)) {
    const Rgb old = pixel;
    for (int c = 0; c < 3; ++c) pixel[c] = float(level(f(old, c))) / 255;
  }
}

inline void make_grey(const Image& image) {
  change(image, [](const Rgb& p, int) { return luma(p); });
}

inline void posterize(const Image& image) {
  change(image, [](const Rgb& p, int c) { return float(level(p[c]) & 0xf0) / 255; });
}

inline void solarize(const Image& image) {
  change(image, [](const Rgb& p, int c) { return level(p[c]) >= 128 ? 1 - p[c] : p[c]; });
}

inline void rescale(const Image& image, float gain, float offset) {
  change(image, [=](const Rgb& p, int c) { return gain * p[c] + offset; });
}

/// Spreads each channel's levels evenly. The darkest becomes 0.
inline void equalize(const Image& image) {
  std::array<std::array<Index, 256>, 3> below{};
  std::array<Index, 3> darkest{};
  for (int c = 0; c < 3; ++c) {
    for (const Rgb& pixel : pixels(image)) ++below[c][level(pixel[c])];
    darkest[c] = *std::ranges::find_if(below[c], [](Index count) { return count > 0; });
    std::partial_sum(below[c].begin(), below[c].end(), below[c].begin());
  }
  change(image, [&](const Rgb& p, int c) {
    const Index brighter = below[c][255] - darkest[c];
    return brighter > 0 ? float(below[c][level(p[c])] - darkest[c]) / float(brighter) : p[c];
  });
}

/// Blends in `share` of a 3×3 filter that is −1 but for 8 + `lightness` in the middle. The edges are mirrored.
inline void sharpen(const Image& image, float share, float lightness) {
  const std::vector<float> old = image.to_vector();
  const Index height = image.size(0), width = image.size(1);
  const auto mirrored = [](Index i, Index size) {
    return std::clamp<Index>(i < 0 ? 1 : i == size ? size - 2 : i, 0, size - 1);
  };
  for (const auto [y, x, c] : indices<3>(image.shape())) {
    float around = 0;
    for (Index i = 0; i < 9; ++i)
      around += old[(mirrored(y + i / 3 - 1, height) * width + mirrored(x + i % 3 - 1, width)) * 3 + c];
    const float own = old[(y * width + x) * 3 + c];
    image(y, x, c) = float(level((1 - share) * own + share * ((9 + lightness) * own - around))) / 255;
  }
}

inline void change_contrast(const Image& image, float factor) {
  double total = 0;
  for (const Rgb& pixel : pixels(image)) total += luma(pixel);
  rescale(image, factor, (1 - factor) * float(total / double(pixels(image).size())));
}

inline void change_saturation(const Image& image, float factor) {
  change(image, [=](const Rgb& p, int c) { return luma(p) + factor * (p[c] - luma(p)); });
}

/// Keeps the saturation and the value of HSV. A third of a turn takes red to green.
inline void shift_hue(const Image& image, float turns) {
  change(image, [=](const Rgb& p, int c) {
    const auto top = int(std::ranges::max_element(p) - p.begin());
    const float chroma = p[top] - std::ranges::min(p);
    if (chroma == 0) return p[c];
    const float sixths = float(2 * (top - c)) + (p[(top + 1) % 3] - p[(top + 2) % 3]) / chroma + 6 * turns;
    const float away = std::abs(sixths - 6 * std::rint(sixths / 6));  // From this channel's own hue.
    return p[top] - chroma * std::clamp(away - 1, 0.F, 1.F);
  });
}

/// Each of seven changes, with a chance of a fifth.
inline void augment(const Image& image, Random& random) {
  const auto within = [&](double low, double high) { return float(random.uniform(low, high)); };
  if (random.chance(0.2)) make_grey(image);
  if (random.chance(0.2)) posterize(image);
  if (random.chance(0.2)) equalize(image);
  const std::array drawn{within(0.2, 0.5), within(0.5, 1), within(0.8, 1.2), within(-0.2, 0.2)};
  if (random.chance(0.2)) sharpen(image, drawn[0], drawn[1]);
  if (random.chance(0.2)) rescale(image, drawn[2], drawn[3]);
  if (random.chance(0.2)) solarize(image);
  if (!random.chance(0.2)) return;
  std::array order{0, 1, 2, 3};
  random.shuffle(order);
  for (const int step : order) {
    if (step == 0) rescale(image, within(0.8, 1.2), 0);
    if (step == 1) change_contrast(image, within(0.8, 1.2));
    if (step == 2) change_saturation(image, within(0.8, 1.2));
    if (step == 3) shift_hue(image, within(-0.2, 0.2));
  }
}

}  // namespace agd::semantic::colors
