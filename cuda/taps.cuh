#pragma once

// A convolution to one channel leaves the tensor cores nearly empty. So its taps become the channels of a 1×1×1
// convolution, and each result is collected from its neighbours' channels. The gradients go the other way.

#include <array>

#include "agd/cuda/launch.cuh"

namespace agd::gpu {

/// An image of a batch, and a depth, row and column in it.
using Place = std::array<int, 4>;

/// The spatial extents of [N, D, H, W, C].
struct Box {
  int depth, height, width;

  Box(const Shape& shape) : depth(int(shape[1])), height(int(shape[2])), width(int(shape[3])) {
    require(*std::max_element(shape.begin(), shape.end()) < 1 << 30, "conv: an axis of ", shape,
            " is too long for the GPU");
  }

  AGD_HOST_DEVICE Index count() const { return Index{depth} * height * width; }

  __device__ Place place_of(Index pixel) const {
    const Index row = pixel / width, plane = row / height, image = plane / depth;
    return {int(image), int(plane - image * depth), int(row - plane * height), int(pixel - row * width)};
  }

  /// −1 outside.
  __device__ Index pixel_at(int image, int z, int y, int x) const {
    const bool inside =
        unsigned(z) < unsigned(depth) && unsigned(y) < unsigned(height) && unsigned(x) < unsigned(width);
    return inside ? ((Index{image} * depth + z) * height + y) * width + x : -1;
  }
};

/// How a filter slides from x to y.
struct Window {
  Box x, filter, y;
  ConvAxes axes;

  /// The pixel of x that a tap of an output reads, or −1 in the padding.
  __device__ Index source(const Place& output, const Place& tap) const {
    const auto along = [&](int i) { return int(axes[i - 1].source(output[i], tap[i])); };
    return x.pixel_at(output[0], along(1), along(2), along(3));
  }

  /// The pixel of y that reads an input through a tap, or −1. The strides must be 1.
  __device__ Index reader(const Place& input, const Place& tap) const {
    const auto along = [&](int i) { return input[i] - int(axes[i - 1].source(0, tap[i])); };
    return y.pixel_at(input[0], along(1), along(2), along(3));
  }
};

inline constexpr int tap_pack = 8, most_taps = 32;

inline bool goes_by_taps(const Shape& w, const ConvAxes& axes) {
  const Index taps = w.axes(1, 4).count();
  return w[0] == 1 && taps > 1 && taps <= most_taps && axes[0].stride * axes[1].stride * axes[2].stride == 1;
}

/// [taps, 1, 1, 1, in], with zeros up to a whole pack of taps.
inline Buffer<float> filter_of_taps(const View<const float>& w) {
  auto filter = Buffer<float>::zeros({round_up(w.shape.axes(1, 4).count(), tap_pack), 1, 1, 1, w.shape[4]});
  filter.viewed({filter.data(), w.shape}).assign(borrowed(w));
  return filter;
}

template <class T>
__global__ void collect_from_neighbours(const T* taps, Index channels, Window window, Epilogue<T> epilogue, Index count,
                                        T* y) {
  if (thread_index() >= count) return;
  const Place output = window.y.place_of(thread_index());
  float sum = 0;
  for (int kd = 0; kd < window.filter.depth; ++kd) {
    for (int kh = 0; kh < window.filter.height; ++kh) {
      for (int kw = 0; kw < window.filter.width; ++kw, ++taps) {
        if (const Index pixel = window.source(output, {0, kd, kh, kw}); pixel >= 0) sum += taps[pixel * channels];
      }
    }
  }
  y[thread_index()] = epilogue(sum, 0, thread_index());
}

template <class T>
void collect_taps(const Buffer<T>& taps, const Window& window, const Epilogue<T>& epilogue, const View<T>& y) {
  const Index count = y.shape.count();
  launch_threads(collect_from_neighbours<T>, count, taps.data(), taps.size(4), window, epilogue, count, y.data);
}

template <class T>
__global__ void spread_to_neighbours(const T* dy, Window window, Index channels, Index count, T* taps) {
  if (thread_index() >= count) return;
  const Place input = window.x.place_of(thread_index());
  Place tap{};
  for (int first = 0; first < channels; first += tap_pack) {
    Pack<T, tap_pack> pack;
    AGD_UNROLL for (int i = 0; i < tap_pack; ++i) {
      const Index pixel = tap[1] < window.filter.depth ? window.reader(input, tap) : -1;
      pack.at[i] = pixel >= 0 ? dy[pixel] : T(0);
      if (++tap[3] == window.filter.width) tap[3] = 0, ++tap[2];
      if (tap[2] == window.filter.height) tap[2] = 0, ++tap[1];
    }
    pack.store(taps + thread_index() * channels + first);
  }
}

/// The gradient of what `collect_taps` reads.
template <class T>
Buffer<T> spread_to_taps(const View<const T>& dy, const Window& window) {
  const Index channels = round_up(window.filter.count(), tap_pack), count = dy.shape[0] * window.x.count();
  auto taps = Buffer<T>::empty({dy.shape[0], window.x.depth, window.x.height, window.x.width, channels});
  launch_threads(spread_to_neighbours<T>, count, dy.data, window, channels, count, taps.data());
  return taps;
}

}  // namespace agd::gpu
