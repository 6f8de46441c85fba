#pragma once

// Resizing and warping of RGB images, [H, W, 3], on the calling thread.

#include <algorithm>
#include <cmath>
#include <vector>

#include "agd/core/indices.hpp"
#include "agd/core/tensor.hpp"

namespace agd::io {

/// One side of an image, resized by `scale` and then cut to `count` pixels from `start`.
struct Axis {
  Index count;
  double scale, start;

  /// Where one pixel lies in the source: `share` of the way from `low` to `high`.
  struct Tap {
    Index low, high;
    float share;
    bool inside;

    Index nearest() const { return share < 0.5F ? low : high; }
    float between(float at_low, float at_high) const { return at_low + share * (at_high - at_low); }
  };

  static Tap tap(double exact, Index size) {
    const double at = std::clamp(exact, 0.0, static_cast<double>(size - 1));
    return {static_cast<Index>(at), static_cast<Index>(std::ceil(at)), static_cast<float>(at - std::floor(at)),
            std::abs(exact - at) <= 0.5};
  }

  std::vector<Tap> taps(Index size) const {
    std::vector<Tap> found(count);
    for (Index i = 0; i < count; ++i) found[i] = tap((static_cast<double>(i) + start + 0.5) / scale - 0.5, size);
    return found;
  }
};

/// Between the four values `at(y, x)` around a place.
template <class At>
float bilinear(const Axis::Tap& row, const Axis::Tap& column, const At& at) {
  return row.between(column.between(at(row.low, column.low), at(row.low, column.high)),
                     column.between(at(row.high, column.low), at(row.high, column.high)));
}

/// Bilinear. Beyond the source, its edges repeat.
inline Tensor<float> resample_image(const Tensor<float>& image, const Axis& rows, const Axis& columns) {
  const Tensor<float> source = image.view()[0].is_dense() ? image : image.clone();
  const std::vector<Axis::Tap> across = columns.taps(source.size(1));
  const Index first = 3 * across.front().low, length = 3 * across.back().high + 3 - first;
  std::vector<float> line(length);
  auto result = Tensor<float>::empty({rows.count, columns.count, 3});
  float* to = result.data();
  for (const Axis::Tap& row : rows.taps(source.size(0))) {
    const auto blend = [row](float& mixed, float above, float below) { mixed = row.between(above, below); };
    loops::dense_row(length, blend, line.data(), &source(row.low) + first, &source(row.high) + first);
    for (const Axis::Tap column : across) {
      const float *before = &line[3 * column.low - first], *after = &line[3 * column.high - first];
      for (int c = 0; c < 3; ++c) *to++ = column.between(before[c], after[c]);
    }
  }
  return result;
}

/// Each pixel of the result comes from the (x, y) that `place(row, column)` gives. Beyond the source, its edges repeat.
template <class Place>
Tensor<float> remap(const Tensor<float>& image, Index height, Index width, const Place& place) {
  auto result = Tensor<float>::empty({height, width, 3});
  for (const auto [y, x] : indices<2>({height, width})) {
    const auto from = place(y, x);
    const Axis::Tap column = Axis::tap(from[0], image.size(1)), row = Axis::tap(from[1], image.size(0));
    for (int c = 0; c < 3; ++c)
      result(y, x, c) = bilinear(row, column, [&](Index i, Index j) { return image(i, j, c); });
  }
  return result;
}

/// A triangle as wide as the larger of the two pixel spacings, in steps of 2⁻²², for one pixel of a resized line.
struct Triangle {
  static constexpr int bits = 22;
  Index first;
  std::vector<int> weights;

  Triangle(Index pixel, Index inputs, Index outputs) {
    const double scale = double(inputs) / double(outputs), reach = std::max(scale, 1.0),
                 centre = (double(pixel) + 0.5) * scale;
    first = std::max<Index>(std::lround(centre - reach), 0);
    const Index last = std::min<Index>(std::lround(centre + reach), inputs);
    const auto height = [&](Index i) { return std::max(0.0, 1 - std::abs(double(i) + 0.5 - centre) / reach); };
    double total = 0;
    for (Index i = first; i < last; ++i) total += height(i);
    for (Index i = first; i < last; ++i) weights.push_back(int(std::lround(height(i) / total * (1 << bits))));
  }

  /// The filtered level, of those that lie `step` apart.
  std::uint8_t operator()(const std::uint8_t* line, Index step) const {
    int sum = 1 << (bits - 1);
    for (Index i = first; const int weight : weights) sum += weight * line[i++ * step];
    return std::uint8_t(std::min(sum >> bits, 255));
  }
};

/// Pillow's bilinear resizing, to the bit: antialiased, first across and then down, with 8 bits before and after each.
inline Tensor<float> resize_antialiased(const Tensor<float>& image, Index height, Index width) {
  require(image.rank() == 3 && image.size(2) == 3 && image.count() > 0 && std::min(height, width) > 0,
          "resize: cannot take ", image.shape(), ", as [H, W, 3], to ", height, "x", width);
  const Tensor<float> source = image.dense();
  std::vector<Triangle> columns;
  columns.reserve(width);
  for (Index x = 0; x < width; ++x) columns.emplace_back(x, image.size(1), width);
  std::vector<std::uint8_t> line(3 * image.size(1)), narrowed(3 * width * image.size(0));
  const auto to_level = [](std::uint8_t& to, float value) {  // Adding 2²³ rounds, and unlike `lrint` it vectorises.
    to = std::uint8_t(std::bit_cast<std::uint32_t>(std::clamp(value * 255, 0.F, 255.F) + 0x1p23F));
  };
  for (Index y = 0; y < image.size(0); ++y) {
    loops::dense_row(std::ssize(line), to_level, line.data(), &source(y));
    for (Index i = 0; i < 3 * width; ++i) narrowed[3 * width * y + i] = columns[i / 3](&line[i % 3], 3);
  }
  auto result = Tensor<float>::empty({height, width, 3});
  for (Index y = 0; y < height; ++y) {
    const Triangle row(y, image.size(0), height);
    for (Index i = 0; i < 3 * width; ++i) result.data()[3 * width * y + i] = float(row(&narrowed[i], 3 * width)) / 255;
  }
  return result;
}

}  // namespace agd::io
