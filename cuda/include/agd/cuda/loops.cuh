#pragma once

// The GPU's generic loops. Include this in a .cu file to compile them for a functor of your own.

#include <bit>
#include <utility>

#include "agd/cuda/launch.cuh"

namespace agd {
namespace gpu {

inline constexpr int pack_width = 4;

/// Turns a thread's number into its offset in each of N arrays.
template <std::size_t N>
struct Walk {
  using Offsets = std::array<Index, N>;
  int rank = 0;
  Index count = 1;
  Index extents[Shape::max_rank]{};  ///< The innermost axis comes first.
  Offsets strides[Shape::max_rank]{};

  /// The axes of `nest` for whose strides `wanted` holds.
  template <class Wanted>
  Walk(const loops::Nest<N>& nest, Wanted wanted) {
    for (int axis = nest.shape.rank() - 1; axis >= 0; --axis) {
      if (!wanted(nest.strides[axis])) continue;
      count *= extents[rank] = nest.shape[axis];
      strides[rank++] = nest.strides[axis];
    }
  }

  __device__ Offsets operator()(Index i, Offsets offsets = {}) const {
    for (int axis = 0; axis < rank; ++axis) {
      const Index outer = axis + 1 < rank ? i / extents[axis] : 0, position = i - outer * extents[axis];
      AGD_UNROLL for (std::size_t k = 0; k < N; ++k) offsets[k] += position * strides[axis][k];
      i = outer;
    }
    return offsets;
  }

  /// The same for a rank of at most 1. It has no branch, so a loop can have several reads under way.
  __device__ Offsets along_row(Index i, Offsets offsets) const {
    AGD_UNROLL for (std::size_t k = 0; k < N; ++k) offsets[k] += i * strides[0][k];
    return offsets;
  }

  /// Whether the rows of array `k` are whole, aligned packs.
  template <class T>
  bool has_packs(std::size_t k, const T* data) const {
    const auto aligned = [k](const Offsets& outer) { return outer[k] % pack_width == 0; };
    return strides[0][k] == 1 && extents[0] % pack_width == 0 && std::all_of(strides + 1, strides + rank, aligned) &&
           reinterpret_cast<std::uintptr_t>(data) % (pack_width * sizeof(T)) == 0;
  }

  Walk by_packs() const {
    Walk packs = *this;
    packs.count /= pack_width;
    packs.extents[0] /= pack_width;
    for (Index& step : packs.strides[0]) step *= pack_width;
    return packs;
  }
};

/// Calls `f` on one element of each array, whose offsets start at `offsets[First]`.
template <std::size_t First, std::size_t... K, class F, class Offsets, class... T>
__device__ auto call_at(std::index_sequence<K...>, const F& f, const Offsets& offsets, T*... data) {
  return f(data[offsets[First + K]]...);
}

template <class F, std::size_t N, class... T>
__global__ void each_element(F f, const __grid_constant__ Walk<N> walk, T*... data) {
  if (thread_index() < walk.count) call_at<0>(std::make_index_sequence<N>{}, f, walk(thread_index()), data...);
}

/// Whether a functor only writes its first argument and only reads the others, so that they can move in packs.
template <class F>
inline constexpr bool only_stores = std::is_same_v<F, Assign>;
template <class F>
inline constexpr bool only_stores<Store<F>> = true;

template <class T>
__device__ Pack<T, pack_width> load_or_repeat(const T* from, Index step) {
  return step != 0 ? Pack<T, pack_width>::load(from) : Pack<T, pack_width>{{*from, *from, *from, *from}};
}

template <std::size_t... K, class F, std::size_t N, class Out, class... In>
__device__ void store_pack(std::index_sequence<K...>, const F& f, const Walk<N>& walk, Out* out, const In*... in) {
  const auto offsets = walk(thread_index());
  Pack<Out, pack_width> result;
  [&](const auto&... packs) {
    AGD_UNROLL for (int i = 0; i < pack_width; ++i) f(result.at[i], packs.at[i]...);
  }(load_or_repeat(in + offsets[1 + K], walk.strides[0][1 + K])...);
  result.store(out + offsets[0]);
}

template <class F, std::size_t N, class Out, class... In>
__global__ void each_pack(F f, const __grid_constant__ Walk<N> walk, Out* out, In*... in) {
  if (thread_index() < walk.count) store_pack(std::index_sequence_for<In...>{}, f, walk, out, in...);
}

inline constexpr int elements_per_block = 4 * block_size;

/// N dense arrays of one length, and the first of the blocks that serve them.
template <class T, std::size_t N>
struct ArraySet {
  std::array<T*, N> data;
  Index count, first_block;
};

template <class F, class T, std::size_t... K>
__global__ void each_element_of_sets(F f, const ArraySet<T, sizeof...(K)>* sets, Index count) {
  for (; count > 1; count -= count / 2) {  // A binary search for this block's set.
    if (sets[count / 2].first_block <= blockIdx.x) sets += count / 2;
  }
  const auto set = *sets;
  const Index first = (blockIdx.x - set.first_block) * elements_per_block;
  for (Index i = first + threadIdx.x; i < std::min(set.count, first + elements_per_block); i += block_size) {
    f(set.data[K][i]...);
  }
}

/// How a block's threads share a reduction: `lanes` of them, `step` apart, fold the terms of one output.
struct FoldLayout {
  int lanes, step;
  Index blocks, parts;  ///< The blocks that cover all outputs, and how many such groups share the terms.

  /// Neighbouring threads follow the innermost axis, so that they read neighbouring memory.
  FoldLayout(Index outputs, Index terms, bool terms_innermost) {
    const auto threads_for = [](Index n, Index most) { return int(std::bit_ceil<std::uint64_t>(std::min(n, most))); };
    const Index across = outputs < 4096 ? 8 : 32;  // Few outputs take narrow blocks, which saves a second pass.
    lanes = threads_for(terms, terms_innermost ? block_size : block_size / threads_for(outputs, across));
    step = terms_innermost ? 1 : block_size / lanes;
    blocks = divide_up(outputs, block_size / lanes);
    parts = std::max<Index>(1, std::min(terms / (16 * lanes), 1024 / blocks));
  }
};

template <class Fold, class T, class F, std::size_t N, class... In>
__global__ void fold_terms(Fold combine, F f, FoldLayout layout, const __grid_constant__ Walk<N> outputs,
                           const __grid_constant__ Walk<N> terms, T* totals, In*... data) {
  __shared__ T shares[block_size];
  const int thread = threadIdx.x, lanes = layout.lanes, step = layout.step, lane = thread / step % lanes;
  const Index part = blockIdx.x / layout.blocks;
  const Index output = blockIdx.x % layout.blocks * (block_size / lanes) + (step > 1 ? thread % step : thread / lanes);
  const auto widened = [&](const In&... values) { return f(Wide<In>(values)...); };
  T total = Fold::template identity<T>;
  if (output < outputs.count) {
    const auto start = outputs(output);
    const auto gather = [&](const auto& offsets_of) {
      for (Index i = part * lanes + lane; i < terms.count; i += layout.parts * lanes) {
        total = combine(total, call_at<1>(std::index_sequence_for<In...>{}, widened, offsets_of(i), data...));
      }
    };
    terms.rank > 1 ? gather([&](Index i) { return terms(i, start); })
                   : gather([&](Index i) { return terms.along_row(i, start); });
  }
  shares[thread] = total;
  for (int half = lanes / 2; half > 0; half /= 2) {
    __syncthreads();
    if (lane < half) shares[thread] = combine(shares[thread], shares[thread + half * step]);
  }
  if (lane == 0 && output < outputs.count) totals[part * outputs.count + output] = shares[thread];
}

}  // namespace gpu

template <class F, class First, class... Rest>
void for_each(Cuda, F f, const View<First>& first, const View<Rest>&... rest) {
  constexpr std::size_t n = 1 + sizeof...(Rest);
  if (first.shape.count() == 0) return;
  const gpu::Walk<n> walk({first.shape, {&first.strides, &rest.strides...}}, [](const auto&) { return true; });
  if constexpr (gpu::only_stores<F>) {
    std::size_t k = 0;
    const auto readable = [&](const auto* data) { return ++k, walk.strides[0][k] == 0 || walk.has_packs(k, data); };
    if (walk.has_packs(0, first.data) && (readable(rest.data) && ...)) {
      return gpu::launch_threads(gpu::each_pack<F, n, First, Rest...>, walk.count / gpu::pack_width, f, walk.by_packs(),
                                 first.data, rest.data...);
    }
  }
  gpu::launch_threads(gpu::each_element<F, n, First, Rest...>, walk.count, f, walk, first.data, rest.data...);
}

template <class F, class T, std::size_t N>
void for_each_of(Cuda cuda, F f, const std::vector<std::array<View<T>, N>>& sets) {
  [&]<std::size_t... K>(std::index_sequence<K...>) {
    std::vector<gpu::ArraySet<T, N>> dense;
    Index blocks = 0;
    for (const auto& set : sets) {
      if ((set[K].is_dense() && ...)) {
        dense.push_back({{set[K].data...}, set[0].shape.count(), blocks});
        blocks += divide_up(dense.back().count, gpu::elements_per_block);
      } else {
        for_each(cuda, f, set[K]...);
      }
    }
    const auto table = gpu::Buffer<gpu::ArraySet<T, N>>::from({std::ssize(dense)}, dense);
    gpu::launch(gpu::each_element_of_sets<F, T, K...>, blocks, gpu::block_size, f, table.data(), table.count());
  }(std::make_index_sequence<N>{});
}

/// The order of the sums depends on the shapes alone.
template <class Fold, class T, class F, class... In>
void fold(Cuda cuda, Fold combine, const View<T>& out, const Shape& shape, F f, const View<In>&... inputs) {
  constexpr std::size_t n = 1 + sizeof...(In);
  if (shape.count() == 0) return for_each(cuda, Fill<T>{Fold::template identity<T>}, out);
  const Shape stretched = out.broadcast_to(shape).strides;
  const loops::Nest<n> nest(shape, {&stretched, &inputs.strides...});
  const gpu::Walk<n> outputs(nest, [](const auto& strides) { return strides[0] != 0; });
  const gpu::Walk<n> terms(nest, [](const auto& strides) { return strides[0] == 0; });
  const gpu::FoldLayout layout(outputs.count, terms.count, nest.steps()[0] == 0);
  const Shape by_part{layout.parts, outputs.count};
  const auto totals = layout.parts > 1 ? gpu::Buffer<T>::empty(by_part) : gpu::Buffer<T>::borrow(out);
  gpu::launch(gpu::fold_terms<Fold, T, F, n, In...>, layout.blocks * layout.parts, gpu::block_size, combine, f, layout,
              outputs, terms, totals.data(), inputs.data...);
  if (layout.parts > 1) fold(cuda, combine, View<T>{out.data, {outputs.count}}, by_part, Identity{}, totals.view());
}

}  // namespace agd
