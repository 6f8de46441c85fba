#pragma once

#include "agd/autodiff/tape.hpp"
#include "agd/core/kernel_types.hpp"
#include "agd/ops/cast.hpp"

namespace agd {

/// Calls `row(outer, blends)` for each outer index of [outer, resized axis, inner] arrays, in parallel.
template <class Row>
void for_each_resized(const Shape& large, const Interpolation& line, const Row& row) {
  std::vector<Interpolation::Blend> blends(line.outputs);
  for (Index i = 0; i < line.outputs; ++i) blends[i] = line[i];
  const Index share = divide_up(loops::task_elements, large[1] * large[2]);
  parallel_for(divide_up(large[0], share), [&](Index task) {
    for (Index outer = task * share; outer < std::min(large[0], (task + 1) * share); ++outer) row(outer, blends);
  });
}

template <class T>
void upsample_forward(Cpu, const Input<T>& x, const Interpolation& line, const View<T>& y) {
  const Index inner = y.shape[2];
  for_each_resized(y.shape, line, [&](Index outer, const auto& blends) {
    const T* in = &x(outer);
    T* out = &y(outer);
    for (const auto& blend : blends) {
      const auto mix = [w = static_cast<T>(blend.weight)](T& to, T low, T high) { to = (1 - w) * low + w * high; };
      if (inner == 1) mix(*out, in[blend.low], in[blend.high]);
      if (inner > 1) loops::dense_row(inner, mix, out, in + blend.low * inner, in + blend.high * inner);
      out += inner;
    }
  });
}

/// Adds to `dx`.
template <class T>
void upsample_backward(Cpu, const Input<T>& dy, const Interpolation& line, const View<T>& dx) {
  const Index inner = dy.shape[2];
  for_each_resized(dy.shape, line, [&](Index outer, const auto& blends) {
    const T* d_out = &dy(outer);
    T* d_in = &dx(outer);
    for (const auto& blend : blends) {
      for (const auto& [input, weight] :
           std::array{std::pair{blend.low, 1 - blend.weight}, std::pair{blend.high, blend.weight}}) {
        const auto share = [w = static_cast<T>(weight)](T& to, T from) { to += w * from; };
        if (inner == 1) share(d_in[input], *d_out);
        if (inner > 1) loops::dense_row(inner, share, d_in + input * inner, d_out);
      }
      d_out += inner;
    }
  });
}

template <class T, class Device>
Tensor<T, Device> upsample_gradient(const Tensor<T, Device>& dy, int axis, const Interpolation& line) {
  auto dx = Tensor<T, Device>::zeros(dy.shape().with(axis, line.inputs));
  upsample_backward(Device{}, around_axis(dy.dense(), axis), line, around_axis(dx, axis));
  return dx;
}

/// Linear interpolation of one axis to `size` samples, as PyTorch's `interpolate` does it.
template <std::floating_point T, class Device>
Tensor<T, Device> upsample_axis(const Tensor<T, Device>& x, int axis, Index size, bool align_corners = false) {
  axis = x.shape().checked_axis("upsample", axis);
  require(x.count() > 0 && size > 0, "upsample: cannot resize axis ", axis, " of ", x.shape(), " to ", size);
  const Interpolation line{x.size(axis), size, align_corners};
  const auto y = Tensor<T, Device>::empty(x.shape().with(axis, size));
  upsample_forward(Device{}, around_axis(x.dense(), axis), line, around_axis(y, axis));
  return record(y, {x}, [=](const auto& dy) { return Gradients{upsample_gradient(dy, axis, line)}; });
}

/// Linear, bilinear or trilinear interpolation of a tensor to `shape`, along each axis that differs.
template <std::floating_point T, class Device>
Tensor<T, Device> upsample(Tensor<T, Device> x, const Shape& shape, bool align_corners = false) {
  require(x.rank() == shape.rank(), "upsample: cannot resize ", x.shape(), " to ", shape);
  // Inner axes vectorise worst, so they go first, while the tensor is still small.
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if (x.size(axis) != shape[axis]) x = upsample_axis(x, axis, shape[axis], align_corners);
  }
  return x;
}

/// Resizes [N, H, W, C] images, up or down, without antialiasing. bf16 ones are interpolated in `float`.
template <class T, class Device>
Tensor<T, Device> resize_bilinear(const Tensor<T, Device>& x, Index height, Index width, bool align_corners = false) {
  require(x.rank() == 4, "resize_bilinear: ", x.shape(), " must be [N, H, W, C]");
  const Shape shape{x.size(0), height, width, x.size(3)};
  return shape == x.shape() ? x : cast<T>(upsample(cast<Wide<T>>(x), shape, align_corners));
}

}  // namespace agd
