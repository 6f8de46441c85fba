#pragma once

// How a pass visits pixels: one a thread on a GPU, and a vector of them at a time on the CPU.

#include <algorithm>

#include "agd/core/tensor.hpp"
#include "agd/cpu/selection.hpp"
#include "agd/stereo/scene/vector.hpp"

namespace agd::scene {

/// As many as `Real` has lanes, from `x` to the right.
template <class Real>
struct Pixels {
  int picture, y, x;

  AGD_HOST_DEVICE Pixels moved(int dx, int dy) const { return {picture, y + dy, x + dx}; }

  AGD_HOST_DEVICE Real columns() const {
    const float steps[]{0, 1, 2, 3, 4, 5, 6, 7};
    Real from_first;
    load(steps, from_first);
    return from_first + float(x);
  }
};

/// A number or a colour for each pixel, as [picture, Count, y, x]. The border repeats for ever.
template <int Count>
struct Planes {
  float* data;
  int height, width;

  template <class Real>
  AGD_HOST_DEVICE auto read(const Pixels<Real>& at) const {
    const auto plane = [&](int i) {
      const float* const from = row(at.picture, i, std::clamp(at.y, 0, height - 1));
      const bool inside = at.x >= 0 && at.x + lane_count<Real> <= width;
      float clamped[lane_count<Real>];
      for (int k = 0; !inside && k < lane_count<Real>; ++k) clamped[k] = from[std::clamp(at.x + k, 0, width - 1)];
      Real values;
      load(inside ? from + at.x : clamped, values);
      return values;
    };
    if constexpr (Count == 1) {
      return plane(0);
    } else {
      return Vector<Real>{plane(0), plane(1), plane(2)};
    }
  }

  template <class Real>
  AGD_HOST_DEVICE void write(const Pixels<Real>& at, const Real& values, int plane = 0) const {
    float* const to = row(at.picture, plane, at.y) + at.x;
    if (at.x + lane_count<Real> <= width) return store(to, values);
    float spare[lane_count<Real>];
    store(spare, values);
    for (int k = 0; k < width - at.x; ++k) to[k] = spare[k];
  }

  template <class Real>
  AGD_HOST_DEVICE void write(const Pixels<Real>& at, const Vector<Real>& color) const {
    write(at, color.x, 0);
    write(at, color.y, 1);
    write(at, color.z, 2);
  }

  AGD_HOST_DEVICE float* row(int picture, int plane, int y) const {
    return data + ((Index{picture} * Count + plane) * height + y) * width;
  }
};

template <class Pass>
struct EachPixel {
  Pass pass;

  AGD_HOST_DEVICE void operator()(int picture, int y, int x) const { pass(Pixels<float>{picture, y, x}); }
};

#ifndef __CUDACC__
template <int N, class Pass>
[[gnu::flatten]] void visit_row(const Pass& pass, int picture, int y, int width) {
  for (int x = 0; x < width; x += N) pass(Pixels<Lanes<float, N>>{picture, y, x});
}

#ifdef AGD_X86_KERNELS
/// All that it calls is inlined, and so compiled for AVX2. Without FMA it rounds as the other does.
template <class Pass>
[[gnu::flatten, gnu::target("avx2")]] void visit_row_with_avx2(const Pass& pass, int picture, int y, int width) {
  visit_row<8>(pass, picture, y, width);
}
#endif

template <class Pass>
void visit_rows(const Pass& pass, const Shape& shape) {
  auto visit = visit_row<4, Pass>;
#ifdef AGD_X86_KERNELS
  if (cpu::selected_kernels() >= cpu::Kernels::avx2) visit = visit_row_with_avx2<Pass>;
#endif
  parallel_for(shape[0] * shape[1],
               [&](Index row) { visit(pass, int(row / shape[1]), int(row % shape[1]), int(shape[2])); });
}
#endif

/// Runs a pass on all of [picture, y, x].
template <class Device, class Pass>
void for_each_pixel(Device device, const Pass& pass, const Shape& shape) {
  if constexpr (std::is_same_v<Device, Cpu>) {
    if (cpu::selected_kernels() != cpu::Kernels::plain) return visit_rows(pass, shape);
  }
  const auto numbers = Tensor<int, Device>::arange(*std::max_element(shape.begin(), shape.end()));
  const auto along = [&](int axis) { return View<int>{numbers.data(), shape, Shape{0, 0, 0}.with(axis, 1)}; };
  for_each(device, EachPixel<Pass>{pass}, along(0), along(1), along(2));
}

}  // namespace agd::scene
