// Matrix products. cuBLASLt takes all but channel attention's, whose few results are each a sum over every pixel.

#include "agd/cuda/launch.cuh"
#include "gemm.hpp"

namespace agd {
namespace gpu {
namespace {

constexpr int side = 32, slab = 64, depth_per_block = 4 * slab;

/// A stack of matrices of `count` lines, each of which runs along the product's depth.
struct Factor {
  const float* data;
  Index batch_step, count, line_step, depth_step;

  __device__ void stage(Index n, Index first, Index depth, float (&to)[slab][side]) const {
    for (int i = threadIdx.x; i < slab * side; i += block_size) {
      const Index k = first + i / side, line = i % side;
      to[i / side][line] = k < depth && line < count ? data[n * batch_step + line * line_step + k * depth_step] : 0;
    }
  }
};

/// A block sums one part of the depth for a whole result, into [part, N, rows, columns].
__global__ void multiply_deep(Factor a, Factor b, Index batch, Index depth, float* parts) {
  constexpr int share = side * side / block_size;
  __shared__ float of_a[slab][side], of_b[slab][side];
  const Index n = blockIdx.x % batch, start = blockIdx.x / batch * depth_per_block;
  const int column = threadIdx.x % side, top = threadIdx.x / side * share;
  float sums[share]{};
  for (Index first = start; first < std::min(depth, start + depth_per_block); first += slab) {
    a.stage(n, first, depth, of_a);
    b.stage(n, first, depth, of_b);
    __syncthreads();
    for (int k = 0; k < slab; ++k) {
      AGD_UNROLL for (int i = 0; i < share; ++i) sums[i] += of_a[k][top + i] * of_b[k][column];
    }
    __syncthreads();
  }
  AGD_UNROLL for (int i = 0; i < share; ++i) {
    if (top + i < a.count && column < b.count) parts[(blockIdx.x * a.count + top + i) * b.count + column] = sums[i];
  }
}

void deep_product(const View<const float>& a, const View<const float>& b, const View<float>& c) {
  const Index batch = c.shape[0], depth = a.shape[2];
  const auto parts = Buffer<float>::empty({divide_up(depth, depth_per_block), batch, c.shape[1], c.shape[2]});
  launch(multiply_deep, parts.size(0) * batch, block_size,
         Factor{a.data, a.strides[0], a.shape[1], a.strides[1], a.strides[2]},
         Factor{b.data, b.strides[0], b.shape[2], b.strides[2], b.strides[1]}, batch, depth, parts.data());
  fold(Cuda{}, Add{}, c, parts.shape(), Identity{}, parts.view());
}

/// `copy` keeps the matrices if they have to be copied.
Matrices transposes(const View<const float>& view, Buffer<float>& copy) {
  if (const auto in_place = describe_transposes(view)) return *in_place;
  copy = Buffer<float>::borrow({const_cast<float*>(view.data), view.shape, view.strides}).clone();
  return transposes(copy.view(), copy);
}

}  // namespace
}  // namespace gpu

void matmul_kernel(Cuda, const Input<float>& a, const Input<float>& b, const View<float>& c) {
  using namespace gpu;
  if (c.shape[1] <= side && c.shape[2] <= side && a.shape[2] > depth_per_block) return deep_product(a, b, c);
  Buffer<float> copies[3];  // A row-major c is the column-major cᵀ = bᵀ · aᵀ.
  run_gemm({transposes(b, copies[0]), transposes(a, copies[1]), transposes(c, copies[2]), c.shape[0]});
}

}  // namespace agd
