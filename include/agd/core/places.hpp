#pragma once

#include <algorithm>

#include "agd/core/tensor.hpp"

namespace agd {

/// Calls `f(elements..., row, column)` at each of `rows` by `columns` places, with the elements of any dense `results`.
/// It serves a functor that holds pointers, and reaches further elements through them.
template <class Device, class F, class... T>
void for_each_place(Device device, F f, Index rows, Index columns, const Tensor<T, Device>&... results) {
  const Shape shape{rows, columns};
  const auto numbers = Tensor<int, Device>::arange(std::max(rows, columns));
  for_each(device, f, View<T>{results.data(), shape}..., View<int>{numbers.data(), shape, {1, 0}},
           View<int>{numbers.data(), shape, {0, 1}});
}

}  // namespace agd
