#pragma once

#include <ostream>
#include <string>

#include "agd/core/tensor.hpp"

namespace agd {

/// Nested brackets, as NumPy prints. With `abridge`, only the ends of each long axis are shown.
template <class T>
void print_elements(std::ostream& out, const View<T>& view, bool abridge, int depth = 0) {
  constexpr Index edge = 3;
  if (view.shape.rank() == 0) {
    out << +*view.data;
    return;
  }
  const std::string separator = view.shape.rank() == 1 ? ", " : ",\n" + std::string(depth + 1, ' ');
  out << '[';
  for (Index i = 0; i < view.shape[0]; ++i) {
    if (i > 0) out << separator;
    if (abridge && i == edge && view.shape[0] > 2 * edge) {
      out << "..." << separator;
      i = view.shape[0] - edge;
    }
    print_elements(out, view[i], abridge, depth + 1);
  }
  out << ']';
}

template <class T, class Device>
std::ostream& operator<<(std::ostream& out, const Tensor<T, Device>& tensor) {
  if (!tensor.defined()) return out << "undefined";
  auto values = tensor.to_vector();
  print_elements(out, View<T>{values.data(), tensor.shape()}, tensor.count() > 1000);
  return out;
}

}  // namespace agd
