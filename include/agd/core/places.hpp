#pragma once

#include <algorithm>

#include "agd/core/tensor.hpp"

namespace agd {

/// Calls `f(elements..., row, column)` for dense tensors of `rows` by `columns` elements. It serves a functor that
/// holds pointers, and reads more than one element through them.
template <class F, class Device, class... T>
void for_each_place(F f, Index rows, Index columns, const Tensor<T, Device>&... results) {
  const Shape shape{rows, columns};
  const auto numbers = Tensor<int, Device>::arange(std::max(rows, columns));
  for_each(Device{}, f, View<T>{results.data(), shape}..., View<int>{numbers.data(), shape, {1, 0}},
           View<int>{numbers.data(), shape, {0, 1}});
}

}  // namespace agd
