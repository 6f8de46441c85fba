// Matrix products. cuBLASLt takes all but channel attention's, whose few results are each a sum over every pixel.

#include "deep_product.cuh"
#include "gemm.hpp"

namespace agd {
namespace gpu {
namespace {

/// `copy` keeps the matrices if they have to be copied.
Matrices transposes(const View<const float>& view, Buffer<float>& copy) {
  if (const auto in_place = describe_transposes(view)) return *in_place;
  copy = borrowed(view).clone();
  return transposes(copy.view(), copy);
}

}  // namespace
}  // namespace gpu

void matmul_kernel(Cuda, const Input<float>& a, const Input<float>& b, const View<float>& c) {
  using namespace gpu;
  if (c.shape[1] <= deep_side && c.shape[2] <= deep_side && a.shape[2] > 256) {
    return deep_product(StridedRows{a.data, a.shape[1], a.strides[1], a.strides[0], a.strides[2]},
                        StridedRows{b.data, b.shape[2], b.strides[2], b.strides[0], b.strides[1]}, a.shape[2], c);
  }
  Buffer<float> copies[3];  // A row-major c is the column-major cᵀ = bᵀ · aᵀ.
  run_gemm({transposes(b, copies[0]), transposes(a, copies[1]), transposes(c, copies[2]), c.shape[0]});
}

}  // namespace agd
