// Multi-head attention. A block owns a tile of one head's tokens, and the tokens that they meet pass through shared
// memory a tile at a time. Short sequences share a tile. No score is stored, and no two blocks write one element.

#include <cfloat>
#include <cmath>

#include "agd/cuda/launch.cuh"

namespace agd {
namespace gpu {
namespace {

constexpr int side = 32, head_width = 64;
constexpr int team = block_size / side;  ///< The threads that share one of the block's own tokens.
constexpr int scores_each = side / team, channels_each = head_width / team;

/// Odd row lengths keep the threads on different banks.
using Tokens = float[side][head_width + 1];
using Weights = float[side][side + 1];

/// The tokens of [outer, length, inner], numbered so that each sequence's follow each other.
struct Sequences {
  Index length, inner, heads, channels, count, tiles;
  float scale;

  explicit Sequences(const Shape& context)
      : length(context[1]),
        inner(context[2]),
        heads(context[3]),
        channels(context[4]),
        count(context[0] * length * inner),
        tiles(divide_up(count, side)),
        scale(1 / std::sqrt(float(channels))) {
    require(channels <= head_width, "attention: on a GPU a head has at most ", head_width, " channels, not ", channels);
  }

  __device__ Index first_own() const { return blockIdx.x % tiles * side; }
  __device__ Index own() const { return first_own() + threadIdx.x / team; }
  __device__ Index first_met() const { return first_own() / length * length; }
  __device__ Index end_met() const { return std::min(count, round_up(first_own() + side, length)); }
  __device__ bool meets(Index other) const { return other < count && other / length == own() / length; }

  /// Where this block's head of a token is, in an array with `parts` runs of heads for each token.
  __device__ Index place(Index token, int parts = 1, int part = 0) const {
    const Index sequence = token / length, at = (sequence / inner * length + token % length) * inner + sequence % inner;
    return (at * parts + part) * heads + blockIdx.x / tiles;
  }

  template <class T>
  __device__ void stage(const T* from, int parts, int part, Index first, Tokens& to) const {
    const Index token = first + threadIdx.x / team, start = place(token, parts, part) * channels;
    for (int c = threadIdx.x % team; c < head_width; c += team) {
      to[threadIdx.x / team][c] = token < count && c < channels ? float(from[start + c]) : 0;
    }
  }

  template <class T>
  __device__ void write(const float (&sums)[channels_each], float factor, T* to, int parts, int part) const {
    const Index start = place(own(), parts, part) * channels;
    AGD_UNROLL for (int i = 0; i < channels_each; ++i) {
      if (own() < count && column(i) < channels) to[start + column(i)] = factor * sums[i];
    }
  }

  /// The i-th of this thread's scores or channels.
  __device__ static int column(int i) { return int(threadIdx.x % team) + i * team; }
};

__device__ void dot_products(const Tokens& own, const Tokens& met, float (&products)[scores_each]) {
  AGD_UNROLL for (float& product : products) product = 0;
  for (int c = 0; c < head_width; ++c) {
    AGD_UNROLL for (int i = 0; i < scores_each; ++i) {
      products[i] += own[threadIdx.x / team][c] * met[Sequences::column(i)][c];
    }
  }
}

/// A weight of zero is skipped, so that a NaN in one sequence stays out of the others in its tile.
__device__ void add_weighted(const Weights& weights, const Tokens& met, float (&sums)[channels_each]) {
  for (int j = 0; j < side; ++j) {
    const float weight = weights[threadIdx.x / team][j];
    if (weight == 0) continue;
    AGD_UNROLL for (int i = 0; i < channels_each; ++i) sums[i] += weight * met[j][Sequences::column(i)];
  }
}

template <class T>
__global__ void attend(Sequences s, const T* qkv, T* context, float* log_sums) {
  __shared__ Tokens queries, keys, values;
  __shared__ Weights scores, weights;
  const int row = threadIdx.x / team;
  float peak = -FLT_MAX, total = 0, sums[channels_each]{}, products[scores_each];
  s.stage(qkv, 3, 0, s.first_own(), queries);
  for (Index first = s.first_met(); first < s.end_met(); first += side) {
    __syncthreads();
    s.stage(qkv, 3, 1, first, keys);
    s.stage(qkv, 3, 2, first, values);
    __syncthreads();
    dot_products(queries, keys, products);
    AGD_UNROLL for (int i = 0; i < scores_each; ++i) {
      scores[row][s.column(i)] = s.meets(first + s.column(i)) ? s.scale * products[i] : -INFINITY;
    }
    __syncthreads();
    const float before = peak;
    for (int j = 0; j < side; ++j) peak = std::max(peak, scores[row][j]);
    AGD_UNROLL for (int i = 0; i < scores_each; ++i) weights[row][s.column(i)] =
        __expf(scores[row][s.column(i)] - peak);
    __syncthreads();
    const float fade = __expf(before - peak);
    total *= fade;
    for (int j = 0; j < side; ++j) total += weights[row][j];
    AGD_UNROLL for (float& sum : sums) sum *= fade;
    add_weighted(weights, values, sums);
  }
  s.write(sums, 1 / total, context, 1, 0);
  if (s.own() < s.count && s.column(0) == 0) log_sums[s.place(s.own())] = peak + std::log(total);
}

/// The block's own tokens are keys and values if `of_keys`, and else queries.
template <class T>
__global__ void attend_backward(Sequences s, bool of_keys, const T* qkv, const float* log_sums, const T* d_context,
                                const float* mean_d_weight, T* d_qkv) {
  __shared__ Tokens own[2], met[2];  // Queries and the context's gradient, or keys and values.
  __shared__ Weights weights, d_scores;
  const auto stage = [&](bool keys, Index first, Tokens(&to)[2]) {
    s.stage(qkv, 3, keys ? 1 : 0, first, to[0]);
    s.stage(keys ? qkv : d_context, keys ? 3 : 1, keys ? 2 : 0, first, to[1]);
  };
  float d_own[channels_each]{}, d_values[channels_each]{}, products[scores_each], d_weights[scores_each];
  stage(of_keys, s.first_own(), own);
  for (Index first = s.first_met(); first < s.end_met(); first += side) {
    __syncthreads();
    stage(!of_keys, first, met);
    __syncthreads();
    dot_products(own[0], met[0], products);
    dot_products(own[1], met[1], d_weights);
    AGD_UNROLL for (int i = 0; i < scores_each; ++i) {
      const bool meets = s.meets(first + s.column(i));
      const Index query = s.place(of_keys ? first + s.column(i) : s.own());
      const float weight = meets ? __expf(s.scale * products[i] - log_sums[query]) : 0;
      weights[threadIdx.x / team][s.column(i)] = weight;
      d_scores[threadIdx.x / team][s.column(i)] = meets ? weight * (d_weights[i] - mean_d_weight[query]) : 0;
    }
    __syncthreads();
    add_weighted(d_scores, met[0], d_own);
    if (of_keys) add_weighted(weights, met[1], d_values);
  }
  s.write(d_own, s.scale, d_qkv, 3, of_keys ? 1 : 0);
  if (of_keys) s.write(d_values, 1, d_qkv, 3, 2);
}

}  // namespace
}  // namespace gpu

template <class T>
void attention_forward(Cuda, const Input<T>& qkv, const View<T>& context, const View<float>& log_sums) {
  const gpu::Sequences s(context.shape);
  gpu::launch(gpu::attend<T>, s.tiles * s.heads, gpu::block_size, s, qkv.data, context.data, log_sums.data);
}

template <class T>
void attention_backward(Cuda, const Input<T>& qkv, const Input<float>& log_sums, const Input<T>& d_context,
                        const Input<float>& mean_d_weight, const View<T>& d_qkv) {
  const gpu::Sequences s(d_context.shape);
  for (int of_keys = 0; of_keys < 2; ++of_keys) {
    gpu::launch(gpu::attend_backward<T>, s.tiles * s.heads, gpu::block_size, s, of_keys == 1, qkv.data, log_sums.data,
                d_context.data, mean_d_weight.data, d_qkv.data);
  }
}

template void attention_forward(Cuda, const Input<float>&, const View<float>&, const View<float>&);
template void attention_forward(Cuda, const Input<bf16>&, const View<bf16>&, const View<float>&);
template void attention_backward(Cuda, const Input<float>&, const Input<float>&, const Input<float>&,
                                 const Input<float>&, const View<float>&);
template void attention_backward(Cuda, const Input<bf16>&, const Input<float>&, const Input<bf16>&, const Input<float>&,
                                 const View<bf16>&);

}  // namespace agd
