#pragma once

// The loops of batch norm. A thread keeps one pack of channels' values in registers, and walks down the pixels.

#include <utility>

#include "agd/cuda/launch.cuh"

namespace agd {
namespace gpu {

/// A block is `rows` pixels by `across` packs. `groups` blocks cover the channels, and `parts` such rows of blocks
/// share the pixels.
struct ChannelGrid {
  int across, rows;
  Index groups, parts;

  ChannelGrid(Index pixels, Index packs, Index most_blocks)
      : across(static_cast<int>(std::min<Index>(packs, block_size))),
        rows(block_size / across),
        groups(divide_up(packs, across)),
        parts(std::min(divide_up(pixels, 4 * Index{rows}), divide_up(most_blocks, groups))) {}

  __device__ Index part() const { return blockIdx.x / groups; }
  __device__ Index first_pack() const { return blockIdx.x % groups * across; }
};

/// Calls `visit(offset, values)` for each of this thread's packs. `values(f, i)` applies a functor to its i-th channel.
template <int Width, class T, std::size_t... I, std::size_t... J, class Visit>
__device__ void for_each_pack(const ChannelOperands<T, sizeof...(I), sizeof...(J)>& in, const ChannelGrid& grid,
                              std::index_sequence<I...>, std::index_sequence<J...>, const Visit& visit) {
  constexpr int ahead = 4;  // Reads under way at once.
  const Index channel = (grid.first_pack() + threadIdx.x % grid.across) * Width, row = threadIdx.x / grid.across;
  if (channel >= in.channels || row >= grid.rows) return;
  [[maybe_unused]] std::array<float, sizeof...(J)> own[Width];
  AGD_UNROLL for (int i = 0; i < Width; ++i) own[i] = {in.per_channel[J][channel + i]...};
  const Index step = grid.parts * grid.rows * in.channels, end = in.pixels * in.channels;
  for (Index first = (grid.part() * grid.rows + row) * in.channels + channel; first < end; first += ahead * step) {
    std::array<Pack<T, Width>, sizeof...(I)> packs[ahead]{};
    AGD_UNROLL for (int k = 0; k < ahead; ++k) {
      if (first + k * step < end) packs[k] = {Pack<T, Width>::load(in.images[I] + first + k * step)...};
    }
    AGD_UNROLL for (int k = 0; k < ahead; ++k) {
      const auto values = [&](const auto& f, int i) { return f(float(packs[k][I].at[i])..., own[i][J]...); };
      if (first + k * step < end) visit(first + k * step, values);
    }
  }
}

template <int Width, class F, class T, std::size_t N, std::size_t M>
__global__ void map_packs(F f, ChannelOperands<T, N, M> in, ChannelGrid grid, T* result) {
  const auto visit = [&](Index offset, const auto& values) {
    Pack<T, Width> out;
    AGD_UNROLL for (int i = 0; i < Width; ++i) out.at[i] = values(f, i);
    out.store_whole(result + offset);
  };
  for_each_pack<Width>(in, grid, std::make_index_sequence<N>{}, std::make_index_sequence<M>{}, visit);
}

template <int Width, class F, class G, class T, std::size_t N, std::size_t M>
__global__ void sum_packs(F f, G g, ChannelOperands<T, N, M> in, ChannelGrid grid, float* sums) {
  __shared__ float shares[2][block_size * Width];
  float of_f[Width]{}, of_g[Width]{};
  const auto visit = [&](Index, const auto& values) {
    AGD_UNROLL for (int i = 0; i < Width; ++i) {
      of_f[i] += values(f, i);
      of_g[i] += values(g, i);
    }
  };
  for_each_pack<Width>(in, grid, std::make_index_sequence<N>{}, std::make_index_sequence<M>{}, visit);
  AGD_UNROLL for (int i = 0; i < Width; ++i) {
    shares[0][threadIdx.x * Width + i] = of_f[i];
    shares[1][threadIdx.x * Width + i] = of_g[i];
  }
  __syncthreads();
  const int channels = grid.across * Width;
  for (int i = threadIdx.x; i < 2 * channels; i += block_size) {
    const Index which = i / channels, channel = grid.first_pack() * Width + i % channels;
    float total = 0;
    for (int row = 0; row < grid.rows; ++row) total += shares[which][row * channels + i % channels];
    if (channel < in.channels) sums[(2 * grid.part() + which) * in.channels + channel] = total;
  }
}

}  // namespace gpu

template <class F, class T, std::size_t N, std::size_t M>
void map_channels_kernel(Cuda, const F& f, const ChannelOperands<T, N, M>& in, T* result) {
  if (in.pixels == 0) return;
  gpu::with_pack_width(in.channels, in.images, [&]<int Width>(std::integral_constant<int, Width>) {
    const gpu::ChannelGrid grid(in.pixels, in.channels / Width, 1024);
    gpu::launch(gpu::map_packs<Width, F, T, N, M>, grid.groups * grid.parts, gpu::block_size, f, in, grid, result);
  });
}

/// Returns each part's sums: [part, 2, channel].
template <class F, class G, class T, std::size_t N, std::size_t M>
Tensor<float, Cuda> sum_channels_kernel(Cuda, const F& f, const G& g, const ChannelOperands<T, N, M>& in) {
  if (in.pixels == 0) return gpu::Buffer<float>::empty(Shape{0, 2, in.channels});
  gpu::Buffer<float> sums;
  gpu::with_pack_width(in.channels, in.images, [&]<int Width>(std::integral_constant<int, Width>) {
    const gpu::ChannelGrid grid(in.pixels, in.channels / Width, 512);
    sums = sums.empty({grid.parts, 2, in.channels});
    gpu::launch(gpu::sum_packs<Width, F, G, T, N, M>, grid.groups * grid.parts, gpu::block_size, f, g, in, grid,
                sums.data());
  });
  return sums;
}

}  // namespace agd
