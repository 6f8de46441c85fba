#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <ostream>

#include "agd/core/error.hpp"

namespace agd {

/// Sizes and offsets have 64 bits, because cost volumes pass 2³¹ elements.
using Index = std::int64_t;

constexpr Index divide_up(Index n, Index divisor) { return (n + divisor - 1) / divisor; }
constexpr Index round_up(Index n, Index multiple) { return divide_up(n, multiple) * multiple; }

/// Such as "1 pair" or "2 pairs".
inline std::string counted(Index count, const char* noun) { return join(count, ' ', noun, count == 1 ? "" : "s"); }

/// One number for each axis: extents, strides or an order of axes. Negative axes count from the end.
class Shape {
 public:
  static constexpr int max_rank = 8;

  Shape() = default;
  Shape(std::initializer_list<Index> extents) {
    for (const Index extent : extents) push_back(extent);
  }

  int rank() const { return rank_; }
  const Index* begin() const { return extents_.data(); }
  const Index* end() const { return begin() + rank_; }
  Index operator[](int axis) const { return extents_[axis < 0 ? axis + rank_ : axis]; }
  Index& operator[](int axis) { return extents_[axis < 0 ? axis + rank_ : axis]; }
  bool operator==(const Shape& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

  /// The number of elements. It is 1 for a scalar, whose shape is `{}`.
  [[gnu::noinline]] Index count() const {
    Index product = 1;
    for (const Index extent : *this) {
      require(extent >= 0, "the shape ", *this, " has a negative extent");
      require(!__builtin_mul_overflow(product, extent, &product), "the shape ", *this, " has too many elements");
    }
    return product;
  }

  /// `axis` counted from the front, or an error in the name of `op`.
  [[gnu::noinline]] int checked_axis(const char* op, Index axis) const {
    require(axis >= -rank_ && axis < rank_, op, ": the shape ", *this, " has no axis ", axis);
    return static_cast<int>(axis < 0 ? axis + rank_ : axis);
  }

  void push_back(Index extent) {
    require(rank_ < max_rank, "a tensor has at most ", max_rank, " axes");
    extents_[rank_++] = extent;
  }

  /// A copy with one extent replaced.
  Shape with(int axis, Index extent) const {
    Shape copy = *this;
    copy[axis] = extent;
    return copy;
  }

  /// The axes from `first` up to, but without, `last`.
  [[gnu::noinline]] Shape axes(int first, int last) const {
    Shape part;
    for (int axis = first; axis < last; ++axis) part.push_back(extents_[axis]);
    return part;
  }

  friend std::ostream& operator<<(std::ostream& out, const Shape& shape) {
    out << '[';
    for (int axis = 0; axis < shape.rank_; ++axis) out << (axis > 0 ? ", " : "") << shape[axis];
    return out << ']';
  }

 private:
  std::array<Index, max_rank> extents_{};
  int rank_ = 0;
};

/// The strides of a gapless array whose last axis runs fastest.
[[gnu::noinline]] inline Shape dense_strides(const Shape& shape) {
  Shape strides = shape;
  Index stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

/// NumPy's rule: shapes are aligned at their ends, and an extent of 1 stretches to fit the other.
inline Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b) {
  Shape result = a.rank() >= b.rank() ? a : b;
  for (int axis = -1; axis >= -std::min(a.rank(), b.rank()); --axis) {
    require(a[axis] == b[axis] || a[axis] == 1 || b[axis] == 1, op, ": the shapes ", a, " and ", b,
            " do not broadcast");
    result[axis] = a[axis] == 1 ? b[axis] : a[axis];
  }
  return result;
}

}  // namespace agd
