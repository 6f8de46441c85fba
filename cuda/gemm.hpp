#pragma once

// A stack of matrix products in cuBLAS's terms. These are plain values, so tests can evaluate what they describe.

#include <optional>

#include "agd/core/view.hpp"

namespace agd::gpu {

/// Column-major matrices: element (i, j) of the n-th is `data[n · batch_step + i + j · leading]`.
struct Matrices {
  const float* data;
  Index rows, columns, leading, batch_step;
  bool transposed = false;  ///< Whether the product takes their transposes.
};

/// c = a · b.
struct Gemm {
  Matrices a, b, c;
  Index batch;
};

/// The transposes of [N, rows, columns], if cuBLAS can read them in place.
inline std::optional<Matrices> describe_transposes(const View<const float>& view) {
  const Index batch_step = view.shape[0] > 1 ? view.strides[0] : 0;
  for (const int inner : {2, 1}) {
    const int outer = 3 - inner;
    const Index length = view.shape[inner], leading = view.shape[outer] > 1 ? view.strides[outer] : length;
    if ((length == 1 || view.strides[inner] == 1) && leading >= length && batch_step >= 0) {
      return Matrices{view.data, length, view.shape[outer], leading, batch_step, inner == 1};
    }
  }
  return std::nullopt;
}

void run_gemm(const Gemm& gemm);

}  // namespace agd::gpu
