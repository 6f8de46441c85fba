#pragma once

// Starting kernels, and reading memory 16 bytes at a time. Grids have one axis, from which a kernel derives its place.

#include <bit>
#include <cstdint>
#include <type_traits>

#include "agd/cuda/kernels.hpp"
#include "agd/cuda/queue.hpp"

#ifdef __CUDACC__
#define AGD_UNROLL _Pragma("unroll")
#else
#define AGD_UNROLL
#endif

namespace agd::gpu {

inline constexpr int block_size = 256;

template <class T>
using Buffer = Tensor<T, Cuda>;

/// A tensor over an operand, which is only read.
template <class T>
Buffer<T> borrowed(const View<const T>& view) {
  return Buffer<T>::borrow({const_cast<T*>(view.data), view.shape, view.strides});
}

__device__ inline Index thread_index() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), Index blocks, int threads, const Arguments&... arguments) {
  if (blocks == 0) return;
  require(blocks <= INT32_MAX, "a tensor is too large for the GPU: a kernel would need ", blocks, " blocks");
  const Turn turn;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(blocks));
  config.blockDim = dim3(threads);
  config.stream = turn.stream();
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

/// Starts at least `count` threads.
template <class... Parameters, class... Arguments>
void launch_threads(void (*kernel)(Parameters...), Index count, const Arguments&... arguments) {
  launch(kernel, divide_up(count, block_size), block_size, arguments...);
}

/// Neighbouring elements that one instruction moves.
template <class T, int Width>
struct alignas(sizeof(T) * Width) Pack {
  T at[Width];

  __device__ static Pack load(const T* from) { return *reinterpret_cast<const Pack*>(from); }
  __device__ void store(T* to) const { *reinterpret_cast<Pack*>(to) = *this; }

  /// For global memory. In some loops nvcc would split `store` into four.
  __device__ void store_whole(T* to) const {
#ifdef __CUDACC__
    if constexpr (sizeof(Pack) == 16) {
      __stwb(reinterpret_cast<uint4*>(to), std::bit_cast<uint4>(*this));
    } else
#endif
      store(to);
  }
};

inline bool is_aligned(const void* address) { return reinterpret_cast<std::uintptr_t>(address) % 16 == 0; }

/// Calls `run(width)` with a compile-time constant: the elements in 16 bytes if those divide `count` and the arrays
/// are aligned, and else 1.
template <class T, std::size_t N, class Run>
void with_pack_width(Index count, const std::array<const T*, N>& arrays, const Run& run) {
  constexpr int widest = 16 / sizeof(T);
  const bool fits = count % widest == 0 && std::all_of(arrays.begin(), arrays.end(), is_aligned);
  fits ? run(std::integral_constant<int, widest>{}) : run(std::integral_constant<int, 1>{});
}

}  // namespace agd::gpu
