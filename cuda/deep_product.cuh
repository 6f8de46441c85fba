#pragma once

// Products with few results, each of which is a sum over every pixel. Blocks share the depth, and their sums are added
// in a fixed order.

#include <cstdint>

#include "agd/cuda/launch.cuh"

namespace agd::gpu {

inline constexpr int deep_side = 32, slab = 64;
inline constexpr Index no_row = INT64_MIN;

/// A factor is a stack of matrices, with one row for each step of the depth. `row(n, k)` is the offset of a row's
/// `count` elements, which lie `line_step` apart, or `no_row` for zeros.
struct StridedRows {
  const float* data;
  Index count, line_step, batch_step, depth_step;

  __device__ Index row(Index n, Index k) const { return n * batch_step + k * depth_step; }
};

template <class Factor>
__device__ void stage_slab(const Factor& factor, const Index (&rows)[slab], Index first_line,
                           float (&to)[slab][deep_side]) {
  const int column = threadIdx.x % deep_side;
  const Index line = first_line + column;
  AGD_UNROLL for (int i = 0; i < slab; i += block_size / deep_side) {
    const int k = i + threadIdx.x / deep_side;
    to[k][column] = rows[k] != no_row && line < factor.count ? factor.data[rows[k] + line * factor.line_step] : 0;
  }
}

/// A block sums `share` of the depth for one tile of one result, and a thread every fourth step of that for 4 × 4
/// elements. `parts` is [part, N, rows, columns].
template <class A, class B>
__global__ void multiply_deep(A a, B b, Index batch, Index depth, Index share, std::array<Index, 4> strides,
                              float* parts) {
  constexpr int teams = block_size / 64;
  alignas(16) __shared__ float of_a[slab][deep_side];
  alignas(16) __shared__ float of_b[slab][deep_side];
  __shared__ float totals[teams][deep_side][deep_side];
  __shared__ Index rows[2][slab];
  const Index across = (b.count - 1) / deep_side + 1, tiles = ((a.count - 1) / deep_side + 1) * across;
  const Index tile = blockIdx.x % tiles, n = blockIdx.x / tiles % batch, part = blockIdx.x / tiles / batch;
  const Index top = tile / across * deep_side, left = tile % across * deep_side;
  const int thread = threadIdx.x, team = thread / 64, row = thread / 8 % 8 * 4, column = thread % 8 * 4;
  float sums[4][4]{};
  for (Index first = part * share; first < std::min(depth, (part + 1) * share); first += slab) {
    const Index step = first + thread % slab;
    if (thread < 2 * slab)
      rows[thread / slab][thread % slab] = step >= depth   ? Index{no_row}
                                           : thread < slab ? a.row(n, step)
                                                           : b.row(n, step);
    __syncthreads();
    stage_slab(a, rows[0], top, of_a);
    stage_slab(b, rows[1], left, of_b);
    __syncthreads();
    AGD_UNROLL for (int k = 0; k < slab; k += teams) {
      const auto x = Pack<float, 4>::load(&of_a[k + team][row]), y = Pack<float, 4>::load(&of_b[k + team][column]);
      AGD_UNROLL for (int i = 0; i < 16; ++i) sums[i / 4][i % 4] += x.at[i / 4] * y.at[i % 4];
    }
  }
  AGD_UNROLL for (int i = 0; i < 16; ++i) totals[team][row + i / 4][column + i % 4] = sums[i / 4][i % 4];
  __syncthreads();
  for (int i = thread / deep_side, j = thread % deep_side; i < deep_side; i += block_size / deep_side) {
    float total = 0;
    AGD_UNROLL for (const auto& of_team : totals) total += of_team[i][j];
    if (top + i >= a.count || left + j >= b.count) continue;
    parts[part * strides[0] + n * strides[1] + (top + i) * strides[2] + (left + j) * strides[3]] = total;
  }
}

/// c[n] = a[n]ᵀ · b[n]. The axes of `c` may be permuted, but it has no gaps.
template <class A, class B>
void deep_product(const A& a, const B& b, Index depth, const View<float>& c) {
  const Index tiles = c.shape[0] * divide_up(a.count, deep_side) * divide_up(b.count, deep_side);
  const Index share = round_up(divide_up(depth, divide_up(1024, tiles)), 4 * slab), count = c.shape.count();
  const auto parts = Buffer<float>::empty({divide_up(depth, share), count});
  launch(multiply_deep<A, B>, parts.size(0) * tiles, block_size, a, b, c.shape[0], depth, share,
         std::array{count, c.strides[0], c.strides[1], c.strides[2]}, parts.data());
  fold(Cuda{}, Add{}, View<float>{c.data, {count}}, parts.shape(), Identity{}, parts.view());
}

}  // namespace agd::gpu
