#pragma once

// Eigen's matrices and arrays as a matcher's input and output, with a row for each row of pixels, in either storage
// order. Blocks and maps do too.

#include <Eigen/Core>

#include "agd/stereo/buffers.hpp"

namespace agd::stereo {

template <class Matrix>
Strides strides_of(const Matrix& matrix) {
  constexpr Index bytes = sizeof(typename Matrix::Scalar);
  return {matrix.rowStride() * bytes, matrix.colStride() * bytes};
}

/// A grey image of `std::uint8_t`, `std::uint16_t` or `float`.
template <class Matrix>
Image image_of(const Eigen::DenseBase<Matrix>& grey) {
  return {grey.derived().data(), grey.cols(), grey.rows(), Layout::grey, strides_of(grey.derived())};
}

/// The view would outlive the pixels.
template <class Matrix>
Image image_of(const Eigen::PlainObjectBase<Matrix>&&) = delete;

template <class Matrix>
  requires std::derived_from<std::remove_reference_t<Matrix>, Eigen::DenseBase<std::remove_reference_t<Matrix>>>
Map map_of(Matrix&& values) {
  return {values.data(), values.cols(), values.rows(), strides_of(values)};
}

}  // namespace agd::stereo
