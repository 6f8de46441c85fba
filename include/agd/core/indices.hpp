#pragma once

#include <array>
#include <iterator>

#include "agd/core/shape.hpp"

namespace agd {

/// N nested loops as one range, the last axis innermost: `for (const auto [y, x] : indices<2>(shape))`.
template <int N>
class Indices {
 public:
  explicit Indices(const Shape& shape) : shape_(shape), left_(shape.axes(0, N).count()) {}

  Indices begin() const { return *this; }
  std::default_sentinel_t end() const { return {}; }
  bool operator==(std::default_sentinel_t) const { return left_ == 0; }
  std::array<Index, N> operator*() const { return position_; }

  void operator++() {
    --left_;
    for (int axis = N - 1; axis >= 0 && ++position_[axis] == shape_[axis]; --axis) position_[axis] = 0;
  }

 private:
  Shape shape_;
  Index left_;
  std::array<Index, N> position_{};
};

/// Every index of the first N axes of `shape`.
template <int N>
Indices<N> indices(const Shape& shape) {
  return Indices<N>(shape);
}

}  // namespace agd
