#pragma once

#include <concepts>
#include <type_traits>

#include "agd/core/bfloat16.hpp"
#include "agd/core/shape.hpp"

namespace agd {

/// A borrowed, strided array. Kernels take views, so anyone's buffer goes in without a copy.
template <class T>
struct View {
  T* data = nullptr;
  Shape shape;
  Shape strides = dense_strides(shape);  ///< In elements.

  template <std::same_as<const T> Constant>
  operator View<Constant>() const {
    return {data, shape, strides};
  }

  /// The element at one index for each axis. Unchecked.
  template <class... Indices>
  T& operator()(Indices... indices) const {
    Index offset = 0;
    [[maybe_unused]] const Index* stride = strides.begin();
    ((offset += static_cast<Index>(indices) * *stride++), ...);
    return data[offset];
  }

  bool is_dense() const {
    const Shape dense = dense_strides(shape);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] != 1 && strides[axis] != dense[axis]) return false;
    }
    return true;
  }

  /// The indices `first`, `first + step`, … before `last` along one axis.
  View slice(int axis, Index first, Index last, Index step = 1) const {
    axis = shape.checked_axis("slice", axis);
    require(0 <= first && first <= last && last <= shape[axis] && step > 0, "slice: cannot take ", first, " to ", last,
            " in steps of ", step, " from axis ", axis, " of ", shape);
    return {first < last ? data + first * strides[axis] : data, shape.with(axis, divide_up(last - first, step)),
            strides.with(axis, strides[axis] * step)};
  }

  /// One index of the first axis, without that axis.
  View operator[](Index index) const {
    return {slice(0, index, index + 1).data, shape.axes(1, shape.rank()), strides.axes(1, shape.rank())};
  }

  /// Axis i of the result is axis `order[i]` of this view.
  View permute(const Shape& order) const {
    View result = *this;
    unsigned seen = 0;
    for (const Index axis : order) seen |= 1U << shape.checked_axis("permute", axis);
    require(order.rank() == shape.rank() && seen + 1 == 1U << shape.rank(), "permute: ", order,
            " does not name each axis of ", shape, " once");
    for (int axis = 0; axis < order.rank(); ++axis) {
      result.shape[axis] = shape[static_cast<int>(order[axis])];
      result.strides[axis] = strides[static_cast<int>(order[axis])];
    }
    return result;
  }

  /// One axis in reverse order.
  View flip(int axis) const {
    return {data + (shape[axis] - 1) * strides[axis], shape, strides.with(axis, -strides[axis])};
  }

  /// Repeats the elements, by strides of zero, to fill `target`.
  View broadcast_to(const Shape& target) const {
    require(broadcast_shapes("broadcast_to", shape, target) == target, "broadcast_to: ", shape, " does not fit in ",
            target);
    View result{data, target, target};
    for (int axis = -1; axis >= -target.rank(); --axis) {
      result.strides[axis] = axis >= -shape.rank() && shape[axis] != 1 ? strides[axis] : 0;
    }
    return result;
  }
};

/// A read-only parameter that takes a `View<T>` too, because `T` is not deduced from it.
template <class T>
using Input = std::type_identity_t<View<const T>>;

}  // namespace agd
