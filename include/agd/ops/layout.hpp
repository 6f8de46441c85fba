#pragma once

// Ops that rearrange elements. All but `concat`, `stack` and `pad` share their argument's memory where they can.

#include <utility>
#include <vector>

#include "agd/autodiff/tape.hpp"

namespace agd {

/// The same elements in another shape. One extent may be −1, which stands for whatever fits.
template <class T, class Device>
Tensor<T, Device> reshape(const Tensor<T, Device>& x, const Shape& shape) {
  require_defined("reshape", x);
  Shape full = shape;
  if (const auto open = static_cast<int>(std::find(shape.begin(), shape.end(), -1) - shape.begin());
      open < shape.rank()) {
    full[open] = 1;
    if (*std::min_element(full.begin(), full.end()) > 0) full[open] = x.count() / full.count();
  }
  const bool valid = std::all_of(full.begin(), full.end(), [](Index extent) { return extent >= 0; });
  require(valid && full.count() == x.count(), "reshape: cannot turn ", x.shape(), " into ", shape);
  return record(x.dense_as(full), {x}, [shape = x.shape()](const auto& dy) { return Gradients{reshape(dy, shape)}; });
}

/// Axis i of the result is axis `order[i]` of x.
template <class T, class Device>
Tensor<T, Device> permute(const Tensor<T, Device>& x, const Shape& order) {
  require_defined("permute", x);
  return record(x.viewed(x.view().permute(order)), {x}, [order](const auto& dy) {
    Shape inverse = order;
    for (int axis = 0; axis < order.rank(); ++axis) inverse[static_cast<int>(order[axis])] = axis;
    return Gradients{permute(dy, inverse)};
  });
}

/// Swaps two axes, by default the last two.
template <class T, class Device>
Tensor<T, Device> transpose(const Tensor<T, Device>& x, int a = -2, int b = -1) {
  Shape order;
  for (int axis = 0; axis < x.rank(); ++axis) order.push_back(axis);
  std::swap(order[x.shape().checked_axis("transpose", a)], order[x.shape().checked_axis("transpose", b)]);
  return permute(x, order);
}

template <class T, class Device>
Tensor<T, Device> broadcast_to(const Tensor<T, Device>& x, const Shape& shape) {
  require_defined("broadcast_to", x);
  return record(x.viewed(x.view().broadcast_to(shape)), {x},
                [shape = x.shape()](const auto& dy) { return Gradients{sum_to(shape, dy)}; });
}

/// The indices `first`, `first + step`, … before `last` along one axis.
template <class T, class Device>
Tensor<T, Device> slice(const Tensor<T, Device>& x, int axis, Index first, Index last, Index step = 1) {
  return record(x.viewed(x.view().slice(axis, first, last, step)), {x}, [=, shape = x.shape()](const auto& dy) {
    const auto dx = Tensor<T, Device>::zeros(shape);
    slice(dx, axis, first, last, step).assign(dy);
    return Gradients{dx};
  });
}

/// Joins tensors that differ only along `axis`.
template <class Tensor>
Tensor concat(const std::vector<Tensor>& parts, int axis) {
  require(!parts.empty(), "concat: there is nothing to join");
  const Shape& shape = parts[0].shape();
  axis = shape.checked_axis("concat", axis);
  std::vector<Index> starts{0};
  for (const Tensor& part : parts) {
    require(part.rank() == shape.rank() && part.shape().with(axis, 0) == shape.with(axis, 0), "concat: cannot join ",
            shape, " and ", part.shape(), " along axis ", axis);
    starts.push_back(starts.back() + part.size(axis));
  }
  const auto y = Tensor::empty(shape.with(axis, starts.back()));
  for (std::size_t i = 0; i < parts.size(); ++i)
    y.viewed(y.view().slice(axis, starts[i], starts[i + 1])).assign(parts[i]);
  return record(y, {parts.begin(), parts.end()}, [axis, starts](const auto& dy) {
    Gradients gradients;
    for (std::size_t i = 1; i < starts.size(); ++i) gradients.push_back(slice(dy, axis, starts[i - 1], starts[i]));
    return gradients;
  });
}

template <class Tensor>
Tensor concat(std::initializer_list<Tensor> parts, int axis) {
  return concat(std::vector(parts), axis);
}

/// Joins tensors of one shape along a new axis, which goes before their axis `axis`.
template <class Tensor>
Tensor stack(std::vector<Tensor> parts, int axis = 0) {
  for (Tensor& part : parts) {
    require(axis >= 0 && axis <= part.rank(), "stack: there is no axis ", axis, " in ", part.shape());
    Shape shape = part.shape().axes(0, axis);
    shape.push_back(1);
    for (const Index extent : part.shape().axes(axis, part.rank())) shape.push_back(extent);
    part = reshape(part, shape);
  }
  return concat(parts, axis);
}

/// Adds zeros at both ends of one axis.
template <class T, class Device>
Tensor<T, Device> pad(const Tensor<T, Device>& x, int axis, Index before, Index after) {
  axis = x.shape().checked_axis("pad", axis);
  require(before >= 0 && after >= 0, "pad: cannot add ", before, " and ", after, " to ", x.shape());
  if (before + after == 0) return x;
  return concat({x.zeros(x.shape().with(axis, before)), x, x.zeros(x.shape().with(axis, after))}, axis);
}

/// The same with copies of the first and the last element.
template <class T, class Device>
Tensor<T, Device> pad_with_border(const Tensor<T, Device>& x, int axis, Index before, Index after) {
  const Index size = x.size(axis);
  require(size > 0 && before >= 0 && after >= 0, "pad_with_border: cannot add ", before, " and ", after, " to ",
          x.shape());
  if (before == 0 && after == 0) return x;
  const auto copies = [&](Index at, Index count) {
    return broadcast_to(slice(x, axis, at, at + 1), x.shape().with(axis, count));
  };
  return concat({copies(0, before), x, copies(size - 1, after)}, axis);
}

}  // namespace agd
