#pragma once

// The caller's own memory, as a matcher's input and output.

#include <array>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <limits>

#include "agd/core/tensor.hpp"

namespace agd::stereo {

/// The samples of one pixel, in their order in memory. Alpha is ignored.
enum class Layout { grey, grey_alpha, rgb, rgba, bgr, bgra };

/// Distances in bytes, which may be negative. 0 means without gaps.
struct Strides {
  Index row = 0, pixel = 0;

  /// With the zeros filled in. Rows must not overlap, as they do if a stride was given in elements.
  Strides resolved(Index width, Index height, Index pixel_bytes) const {
    require(width > 0 && height > 0 && std::max(width, height) <= std::numeric_limits<int>::max(),
            "a buffer cannot have ", width, "x", height, " pixels");
    const Index across = pixel != 0 ? pixel : pixel_bytes, down = row != 0 ? row : width * std::abs(across);
    const bool by_rows = std::abs(across) >= pixel_bytes && (height == 1 || std::abs(down) >= width * std::abs(across));
    const bool by_columns = std::abs(down) >= pixel_bytes && std::abs(across) >= height * std::abs(down);
    require(by_rows || by_columns, "a row of ", width, " pixels, ", across, " bytes apart, does not fit a stride of ",
            down, "; strides are in bytes");
    return {down, across};
  }
};

template <class T>
concept Sample = std::same_as<T, std::uint8_t> || std::same_as<T, std::uint16_t> || std::same_as<T, float>;

/// A view of one camera's pixels. It copies none, so they must outlive it, unless it is given their `owner`.
class Image {
 public:
  /// White is 255, 65,535 or 1. A matcher also copes with 10 to 14 bits in 16, and with floats up to 255.
  template <Sample T>
  Image(const T* pixels, Index width, Index height, Layout layout, Strides strides = {},
        std::shared_ptr<const void> owner = {})
      : owner_(std::move(owner)),
        pixels_(reinterpret_cast<const std::byte*>(pixels)),
        width_(width),
        height_(height),
        order_(order_of(layout)),
        strides_(strides.resolved(width, height, order_.samples * Index{sizeof(T)})),
        read_row_(&Image::read_row<T>) {
    require(pixels != nullptr, "the image's pixels are a null pointer");
  }

  /// RGB from 0 to 1, [H, W, 3], as `io::read_image` gives it.
  Image(const Tensor<float>& rgb) : tensor_(rgb) {
    require(rgb.rank() == 3 && rgb.size(2) == 3 && rgb.count() > 0, "a view must be [H, W, 3], not ", rgb.shape());
    height_ = rgb.size(0);
    width_ = rgb.size(1);
  }

  Index width() const { return width_; }
  Index height() const { return height_; }

  /// From 0 to 1, [H, W, 3].
  Tensor<float> rgb() const {
    if (tensor_.defined()) return tensor_;
    auto result = Tensor<float>::empty({height_, width_, 3});
    parallel_for(height_, [&](Index y) { (this->*read_row_)(y, &result(y, 0, 0)); });
    return result;
  }

 private:
  struct Order {
    int samples;
    std::array<int, 3> rgb;
  };

  static Order order_of(Layout layout) {
    constexpr std::array<Order, 6> orders{
        {{1, {0, 0, 0}}, {2, {0, 0, 0}}, {3, {0, 1, 2}}, {4, {0, 1, 2}}, {3, {2, 1, 0}}, {4, {2, 1, 0}}}};
    return orders.at(static_cast<std::size_t>(layout));
  }

  template <class T>
  void read_row(Index y, float* to) const {
    constexpr float white = std::is_integral_v<T> ? std::numeric_limits<T>::max() : 1;
    for (Index x = 0; x < width_; ++x) {
      for (const int channel : order_.rgb) {
        T sample;  // An odd stride leaves it unaligned.
        std::memcpy(&sample, pixels_ + y * strides_.row + x * strides_.pixel + channel * sizeof(T), sizeof(T));
        *to++ = static_cast<float>(sample) / white;
      }
    }
  }

  std::shared_ptr<const void> owner_;
  const std::byte* pixels_ = nullptr;
  Index width_ = 0, height_ = 0;
  Order order_{};
  Strides strides_;
  void (Image::*read_row_)(Index, float*) const = nullptr;
  Tensor<float> tensor_;
};

/// A view of the caller's floats, one for each pixel, to write a result into.
class Map {
 public:
  Map(float* values, Index width, Index height, Strides strides = {})
      : values_(reinterpret_cast<std::byte*>(values)),
        shape_{height, width},
        strides_(strides.resolved(width, height, sizeof(float))) {
    require(values != nullptr, "the map's values are a null pointer");
  }

  void require_size(Index width, Index height) const {
    require(shape_ == Shape{height, width}, "a map of ", shape_[1], "x", shape_[0], " cannot take a result of ", width,
            "x", height);
  }

  /// Overwrites the values with those of `result`, [H, W]. The gaps between them stay as they are.
  void assign(const Tensor<float>& result) const {
    require(result.rank() == 2, "a map takes a tensor of shape [H, W], not ", result.shape());
    require_size(result.size(1), result.size(0));
    for (Index y = 0; y < shape_[0]; ++y) {
      for (Index x = 0; x < shape_[1]; ++x)
        std::memcpy(values_ + y * strides_.row + x * strides_.pixel, &result(y, x), sizeof(float));
    }
  }

 private:
  std::byte* values_;
  Shape shape_;
  Strides strides_;
};

}  // namespace agd::stereo
