// Attention along all rows, and then along all columns. A thread keeps one pixel in registers, while its line passes
// through shared memory a tile at a time. No score is stored, and no two threads write one element.

#include <cfloat>
#include <cmath>

#include "agd/cuda/launch.cuh"

namespace agd {
namespace gpu {
namespace {

constexpr int tile = 64;            ///< Pixels in shared memory, and threads in a block.
constexpr int value_channels = 32;  ///< Taken in one launch.
constexpr int most_key_channels = 32;

/// The rows or the columns of [N, H, W] pixels.
struct Lines {
  bool columns;
  Index length, step, per_image, line_step, tiles, blocks;

  Lines(const Shape& s, bool vertical)
      : columns(vertical),
        length(s[vertical ? 1 : 2]),
        step(vertical ? s[2] : 1),
        per_image(s[vertical ? 2 : 1]),
        line_step(vertical ? 1 : s[2]),
        tiles(divide_up(length, tile)),
        blocks(s[0] * per_image * tiles) {}

  /// Where this thread is in its block's line. It may be past the end, and then only helps to stage.
  __device__ Index position() const { return blockIdx.x % tiles * tile + threadIdx.x; }

  __device__ Index pixel(Index at) const {
    const Index line = blockIdx.x / tiles;
    return line / per_image * per_image * length + line % per_image * line_step + std::min(at, length - 1) * step;
  }

  /// A pixel meets itself in its row only.
  __device__ bool meets(Index at) const { return !columns || at != position(); }
};

/// `count` channels of an image whose pixels lie `pitch` apart. Further ones read as zeros.
struct Channels {
  float* data;
  Index pitch, count;

  Channels(const View<const float>& image, Index first = 0, Index most = most_key_channels)
      : data(const_cast<float*>(image.data) + first), pitch(image.shape[3]), count(std::min(most, pitch - first)) {}

  template <int N>
  __device__ void read(Index pixel, float (&to)[N]) const {
    AGD_UNROLL for (int c = 0; c < N; ++c) to[c] = c < count ? data[pixel * pitch + c] : 0;
  }

  template <int N>
  __device__ void write(Index pixel, const float (&from)[N], float scale = 1) const {
    AGD_UNROLL for (int c = 0; c < N; ++c) {
      if (c < count) data[pixel * pitch + c] = from[c] * scale;
    }
  }

  template <int N>
  __device__ void stage(const Lines& lines, Index first, float (&to)[tile][N]) const {
    const float* start = data + lines.pixel(first) * pitch;
    for (int i = threadIdx.x; i < tile * N; i += tile) {
      const int j = i / N, c = i % N;
      to[j][c] = c < count && first + j < lines.length ? start[j * lines.step * pitch + c] : 0;
    }
  }
};

template <int N>
__device__ float dot(const float (&a)[N], const float (&b)[N]) {
  float sum = 0;
  AGD_UNROLL for (int c = 0; c < N; ++c) sum += a[c] * b[c];
  return sum;
}

template <int N>
__device__ void add_scaled(float (&to)[N], float scale, const float (&from)[N]) {
  AGD_UNROLL for (int c = 0; c < N; ++c) to[c] += scale * from[c];
}

/// A running softmax. Along the columns it goes on from the rows' result, whose weights sum to e to their `row_logs`.
template <int Depth>
__global__ void attend(Lines lines, Channels q, Channels k, Channels v, Channels context, float* row_logs,
                       float* log_sums) {
  alignas(16) __shared__ float keys[tile][Depth];
  alignas(16) __shared__ float values[tile][value_channels];
  const Index pixel = lines.pixel(lines.position());
  const bool inside = lines.position() < lines.length;
  float query[Depth], sums[value_channels]{}, peak = -FLT_MAX, total = 0;
  q.read(pixel, query);
  if (lines.columns && inside) {
    context.read(pixel, sums);
    peak = row_logs[pixel];
    total = 1;
  }
  for (Index first = 0; first < lines.length; first += tile) {
    k.stage(lines, first, keys);
    v.stage(lines, first, values);
    __syncthreads();
    const int count = static_cast<int>(std::min(Index{tile}, lines.length - first));
    const float before = peak;
    for (int j = 0; j < count; ++j) peak = std::max(peak, dot(query, keys[j]));
    const float fade = std::exp(before - peak);
    total *= fade;
    AGD_UNROLL for (float& sum : sums) sum *= fade;
    for (int j = 0; j < count; ++j) {
      const float weight = lines.meets(first + j) ? std::exp(dot(query, keys[j]) - peak) : 0;
      total += weight;
      add_scaled(sums, weight, values[j]);
    }
    __syncthreads();
  }
  if (!inside) return;
  context.write(pixel, sums, 1 / total);
  (lines.columns ? log_sums : row_logs)[pixel] = peak + std::log(total);
}

/// A pixel as a query has q and the context's gradient; as a key it has k and v.
struct Role {
  Channels scoring, carried;
};

/// Adds to the gradients of each pixel in one role: dq as a query, or dk and dv as a key. The softmax's `means` are
/// subtracted with the first value channels only.
template <int Depth, bool AsKey>
__global__ void attend_backward(Lines lines, Role own, Role other, Channels log_sums, Channels means, Role gradient) {
  alignas(16) __shared__ float scoring[tile][Depth];
  alignas(16) __shared__ float carried[tile][value_channels];
  __shared__ float their_logs[tile][1], their_means[tile][1];
  const Index pixel = lines.pixel(lines.position());
  const bool inside = lines.position() < lines.length;
  float a[Depth], b[value_channels], da[Depth]{}, db[value_channels]{}, my_log[1], my_mean[1];
  own.scoring.read(pixel, a);
  own.carried.read(pixel, b);
  log_sums.read(pixel, my_log);
  means.read(pixel, my_mean);
  if (inside) gradient.scoring.read(pixel, da);
  if (inside && AsKey) gradient.carried.read(pixel, db);
  for (Index first = 0; first < lines.length; first += tile) {
    other.scoring.stage(lines, first, scoring);
    other.carried.stage(lines, first, carried);
    if (AsKey) log_sums.stage(lines, first, their_logs);
    if (AsKey) means.stage(lines, first, their_means);
    __syncthreads();
    const int count = static_cast<int>(std::min(Index{tile}, lines.length - first));
    for (int j = 0; j < count; ++j) {
      if (!lines.meets(first + j)) continue;
      const float weight = std::exp(dot(a, scoring[j]) - (AsKey ? their_logs[j][0] : my_log[0]));
      add_scaled(da, weight * (dot(b, carried[j]) - (AsKey ? their_means[j][0] : my_mean[0])), scoring[j]);
      if (AsKey) add_scaled(db, weight, carried[j]);
    }
    __syncthreads();
  }
  if (inside) gradient.scoring.write(pixel, da);
  if (inside && AsKey) gradient.carried.write(pixel, db);
}

/// Calls `run(depth, lines, first value channel)` for each launch. `depth` is the key channels, rounded up.
template <class Run>
void for_each_sweep(const Shape& q, const Shape& v, const Run& run) {
  require(q[3] <= most_key_channels, "criss_cross_attention: on the GPU, queries have at most ", most_key_channels,
          " channels, not ", q[3]);
  for (Index first = 0; first < v[3]; first += value_channels) {
    for (const Lines& lines : {Lines(q, false), Lines(q, true)}) {
      if (q[3] <= 4) {
        run(std::integral_constant<int, 4>{}, lines, first);
      } else {
        run(std::integral_constant<int, most_key_channels>{}, lines, first);
      }
    }
  }
}

}  // namespace
}  // namespace gpu

void criss_cross_forward(Cuda, const Input<float>& q, const Input<float>& k, const Input<float>& v,
                         const View<float>& context, const View<float>& log_sums) {
  using namespace gpu;
  const auto row_logs = Buffer<float>::empty(log_sums.shape);
  for_each_sweep(q.shape, v.shape, [&]<int Depth>(std::integral_constant<int, Depth>, const Lines& lines, Index first) {
    launch(attend<Depth>, lines.blocks, tile, lines, Channels(q), Channels(k), Channels(v, first, value_channels),
           Channels(context, first, value_channels), row_logs.data(), log_sums.data);
  });
}

void criss_cross_backward(Cuda, const Input<float>& q, const Input<float>& k, const Input<float>& v,
                          const Input<float>& log_sums, const Input<float>& d_context,
                          const Input<float>& mean_d_weight, const View<float>& dq, const View<float>& dk,
                          const View<float>& dv) {
  using namespace gpu;
  for_each_sweep(q.shape, v.shape, [&]<int Depth>(std::integral_constant<int, Depth>, const Lines& lines, Index first) {
    const auto role = [&](const View<const float>& scoring, const View<const float>& carried) {
      return Role{scoring, {carried, first, value_channels}};
    };
    const Role query = role(q, d_context), key = role(k, v);
    const Channels logs(log_sums), means(mean_d_weight, 0, first == 0 ? 1 : 0);
    launch(attend_backward<Depth, false>, lines.blocks, tile, lines, query, key, logs, means, role(dq, dv));
    launch(attend_backward<Depth, true>, lines.blocks, tile, lines, key, query, logs, means, role(dk, dv));
  });
}

}  // namespace agd
