#pragma once

// Random crops of a pair for training. All of it runs on the calling thread, so a loader may call it from many.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "agd/core/random.hpp"
#include "agd/stereo/pair.hpp"
#include "agd/stereo/resample.hpp"

namespace agd::stereo {

/// The defaults are the paper's: a crop and nothing else. Each strength is drawn anew, up to the bound given here.
struct Augmentation {
  Index height = 256, width = 512;
  double min_scale = 1, max_scale = 1;  ///< The pair is resized before the crop.
  double stretch = 0;                   ///< The width alone changes by up to this many octaves.
  double vertical_offset = 0;           ///< Of the right view, in pixels, as after a poor rectification.
  double blur = 0;                      ///< A Gaussian's deviation in pixels, for a view in three.
  double color = 0;                     ///< Octaves of brightness, contrast and saturation, shared by the views.
  double view_color = 0;                ///< The same on top, for each view by itself.
  double noise = 0;                     ///< Its deviation, where white is 1.
  double erase_chance = 0;              ///< That one or two patches of the right view become its mean colour.

  static Augmentation full(Index height, Index width) {
    return {height, width, 0.75, 1.4, 0.15, 1, 1, 0.5, 0.15, 0.02, 0.5};
  }

  void check() const {
    require(height > 0 && width > 0, "augment: cannot crop ", height, "x", width);
    require(0.25 <= min_scale && min_scale <= max_scale && max_scale <= 4,
            "augment: the scales must be in order and from 0.25 to 4, not ", min_scale, " and ", max_scale);
    for (const double strength : {stretch, color, view_color, noise, erase_chance}) {
      require(strength >= 0 && strength <= 1,
              "augment: the stretch, the colour, the noise and the chance of erasing must be from 0 to 1, not ",
              strength);
    }
    for (const double pixels : {vertical_offset, blur})
      require(pixels >= 0 && pixels <= 8, "augment: the offset and the blur must be from 0 to 8 pixels, not ", pixels);
  }
};

namespace augmenting {

inline float within_octaves(Random& random, double octaves) {
  return static_cast<float>(std::exp2(random.uniform(-octaves, octaves)));
}

inline std::array<float, 3> mean_color(const Tensor<float>& image) {
  constexpr Index step = 7;  // A sample of the pixels is enough.
  const Index pixels = image.count() / 3;
  std::array<float, 3> mean{};
  for (Index i = 0; i < pixels; i += step)
    for (int c = 0; c < 3; ++c) mean[c] += image.data()[3 * i + c];
  for (float& value : mean) value /= static_cast<float>(divide_up(pixels, step));
  return mean;
}

inline float grey(const float* rgb) { return 0.299F * rgb[0] + 0.587F * rgb[1] + 0.114F * rgb[2]; }

/// A camera's rendering of colour.
struct Look {
  float saturation = 1, contrast = 1, gamma = 1;
  std::array<float, 3> gains{1, 1, 1};

  Look varied(Random& random, double octaves) const {
    Look look{saturation * within_octaves(random, octaves), contrast * within_octaves(random, octaves),
              gamma * within_octaves(random, octaves / 2), gains};
    const float brightness = within_octaves(random, octaves);
    for (float& gain : look.gains) gain *= brightness * within_octaves(random, octaves / 4);
    return look;
  }

  /// Contrast spreads the values around `pivot`.
  void apply(const Tensor<float>& image, float pivot) const {
    constexpr int steps = 1024;
    std::array<float, steps + 2> curve{};  // A table, because `pow` would take most of the time.
    for (int i = 0; i <= steps; ++i) curve[i] = std::pow(static_cast<float>(i) / steps, gamma);
    const Look look = *this;  // The pixels cannot alias a copy.
    for (float *pixel = image.data(), *end = pixel + image.count(); pixel != end; pixel += 3) {
      const float level = grey(pixel);
      for (int c = 0; c < 3; ++c) {
        const float value =
            look.gains[c] * (pivot + look.contrast * (level + look.saturation * (pixel[c] - level) - pivot));
        const float at = std::max(0.F, std::min(value * steps, float{steps}));
        const int step = static_cast<int>(at);
        pixel[c] = curve[step] + (at - static_cast<float>(step)) * (curve[step + 1] - curve[step]);
      }
    }
  }
};

/// The difference of two uniform numbers is near enough to normal, and one draw serves a pixel's three.
inline void add_noise(const Tensor<float>& image, Random random, double deviation) {
  const auto unit = static_cast<float>(deviation * std::sqrt(6.0) / 1024);
  for (float *pixel = image.data(), *end = pixel + image.count(); pixel != end; pixel += 3) {
    std::uint64_t bits = random.bits();
    for (int c = 0; c < 3; ++c, bits >>= 20) {
      const int grain = static_cast<int>(bits & 1023) - static_cast<int>(bits >> 10 & 1023);
      pixel[c] = std::max(0.F, std::min(pixel[c] + unit * static_cast<float>(grain), 1.F));
    }
  }
}

/// What the left view shows there then has no match, as behind an occluder.
inline void erase_patches(const Tensor<float>& image, Random& random) {
  const std::array<float, 3> mean = mean_color(image);
  const Index height = image.size(0), width = image.size(1), side = std::min(height, width);
  for (Index patches = random.integer(1, 2); patches > 0; --patches) {
    const Index rows = random.integer(side / 5, side * 2 / 5), columns = random.integer(side / 5, side * 2 / 5);
    const Index top = random.integer(0, height - rows), first = random.integer(0, width - columns);
    for (Index y = top; y < top + rows; ++y)
      for (Index x = first; x < first + columns; ++x) std::ranges::copy(mean, &image(y, x));
  }
}

/// A crop of `count` pixels from a side of `size` that has been resized by `scale`.
inline Axis random_axis(Random& random, Index size, Index count, double scale) {
  const Index slack = static_cast<Index>(static_cast<double>(size) * scale) - count;
  return {count, scale, static_cast<double>(random.integer(0, std::max<Index>(slack, 0)))};
}

}  // namespace augmenting

/// A new pair of the crop's size that depends only on the arguments. Where the pair is smaller than the crop, its
/// edges are repeated at the right and the bottom, with unknown truth.
inline Pair augment(const Pair& pair, const Augmentation& options, Random random) {
  using namespace augmenting;
  options.check();
  const Shape& shape = pair.left.shape();
  require(shape.rank() == 3 && shape[2] == 3 && shape.count() > 0 && pair.right.shape() == shape &&
              pair.disparity.shape() == shape.axes(0, 2),
          "augment: the views ", shape, " and ", pair.right.shape(), " must be [H, W, 3], and the truth ",
          pair.disparity.shape(), " [H, W]");

  const double scale = options.min_scale * std::pow(options.max_scale / options.min_scale, random.uniform());
  const Axis rows = random_axis(random, shape[0], options.height, scale);
  const Axis columns = random_axis(random, shape[1], options.width, scale * within_octaves(random, options.stretch));
  Axis right_rows = rows;
  right_rows.start += random.uniform(-options.vertical_offset, options.vertical_offset);
  Pair crop{resample_image(pair.left, rows, columns), resample_image(pair.right, right_rows, columns),
            resample_disparity(pair.disparity, rows, columns)};

  const Look shared = Look().varied(random, options.color);
  const float pivot = grey(mean_color(crop.left).data());
  const double noise = random.uniform(0, options.noise);
  for (const Tensor<float>& view : {crop.left, crop.right}) {
    if (options.blur > 0 && random.chance(1.0 / 3)) blur(view, random.uniform(0.3, 1) * options.blur);
    if (options.color > 0 || options.view_color > 0) shared.varied(random, options.view_color).apply(view, pivot);
    if (noise > 0) add_noise(view, Random(random.bits()), noise);
  }
  if (random.chance(options.erase_chance)) erase_patches(crop.right, random);
  return crop;
}

}  // namespace agd::stereo
