// Attention along all rows, and then along all columns. A thread keeps its pixels in registers, while their line passes
// through shared memory a tile at a time. No score is stored, and no two threads write one element.

#include <cfloat>
#include <cmath>

#include "agd/cuda/launch.cuh"

namespace agd {
namespace gpu {
namespace {

constexpr int tile = 64;            ///< Pixels in shared memory, and of a block.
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

  /// Where this thread's i-th pixel is in its block's line. Past the end, the thread only helps to stage.
  __device__ Index position(int i = 0) const { return blockIdx.x % tiles * tile + i * blockDim.x + threadIdx.x; }

  __device__ Index pixel(Index at) const {
    const Index line = blockIdx.x / tiles;
    return line / per_image * per_image * length + line % per_image * line_step + std::min(at, length - 1) * step;
  }

  /// Which pixel of the tile at `first` the i-th must skip, as it meets itself in its row only.
  __device__ int skipped(Index first, int i = 0) const {
    return columns && first == blockIdx.x % tiles * tile ? int(position(i) - first) : -1;
  }
};

/// `count` channels of an image whose pixels lie `pitch` apart. Further ones read as zeros.
struct Channels {
  float* data;
  Index pitch, count;
  bool packed = is_aligned(data) && pitch % 4 == 0;

  Channels(const View<const float>& image, Index first = 0, Index most = most_key_channels)
      : data(const_cast<float*>(image.data) + first), pitch(image.shape[3]), count(std::min(most, pitch - first)) {}

  /// Calls `run(width)` with the most channels that one instruction can move, of N.
  template <int N, class Run>
  __device__ void by_packs(const Run& run) const {
    if constexpr (N % 4 == 0) {
      if (packed && count == N) return run(std::integral_constant<int, 4>{});
    }
    run(std::integral_constant<int, 1>{});
  }

  template <int Width>
  __device__ Pack<float, Width> load(Index pixel, int c) const {
    return Width > 1 || c < count ? Pack<float, Width>::load(data + pixel * pitch + c) : Pack<float, Width>{};
  }

  template <int N>
  __device__ void read(Index pixel, float (&to)[N]) const {
    by_packs<N>([&]<int Width>(std::integral_constant<int, Width>) {
      AGD_UNROLL for (int c = 0; c < N; c += Width) {
        const auto pack = load<Width>(pixel, c);
        AGD_UNROLL for (int i = 0; i < Width; ++i) to[c + i] = pack.at[i];
      }
    });
  }

  template <int N>
  __device__ void write(Index pixel, const float (&from)[N], float scale = 1) const {
    by_packs<N>([&]<int Width>(std::integral_constant<int, Width>) {
      AGD_UNROLL for (int c = 0; c < N; c += Width) {
        Pack<float, Width> pack;
        AGD_UNROLL for (int i = 0; i < Width; ++i) pack.at[i] = from[c + i] * scale;
        if (c < count) pack.store(data + pixel * pitch + c);
      }
    });
  }

  template <int N>
  __device__ void stage(const Lines& lines, Index first, float (&to)[tile][N]) const {
    const Index start = lines.pixel(first);
    const int pixels = int(std::min(Index{tile}, lines.length - first));
    by_packs<N>([&]<int Width>(std::integral_constant<int, Width>) {
      for (int i = threadIdx.x * Width; i < pixels * N; i += blockDim.x * Width) {
        load<Width>(start + i / N * lines.step, i % N).store(&to[i / N][i % N]);
      }
    });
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

/// One pixel's running softmax.
template <int Depth>
struct Attention {
  float query[Depth], sums[value_channels]{}, peak = -FLT_MAX, total = 0;

  __device__ void raise_peak(float to) {
    const float fade = __expf(peak - to);
    peak = to;
    total *= fade;
    AGD_UNROLL for (float& sum : sums) sum *= fade;
  }
};

/// Each value that comes from shared memory serves this many pixels. With one, that memory is the bottleneck.
constexpr int pixels_per_thread = 2;

/// Along the columns it goes on from the rows' result, whose weights sum to e to their `row_logs`.
template <int Depth>
__global__ void attend(Lines lines, Channels q, Channels k, Channels v, Channels context, float* row_logs,
                       float* log_sums) {
  alignas(16) __shared__ float keys[tile][Depth];
  alignas(16) __shared__ float values[tile][value_channels];
  Attention<Depth> own[pixels_per_thread];
  const auto for_own = [&](const auto& step) {
    AGD_UNROLL for (int i = 0; i < pixels_per_thread; ++i) step(own[i], i);
  };
  for_own([&](Attention<Depth>& a, int i) {
    const Index pixel = lines.pixel(lines.position(i));
    q.read(pixel, a.query);
    if (!lines.columns || lines.position(i) >= lines.length) return;
    context.read(pixel, a.sums);
    a.peak = row_logs[pixel];
    a.total = 1;
  });
  for (Index first = 0; first < lines.length; first += tile) {
    k.stage(lines, first, keys);
    v.stage(lines, first, values);
    __syncthreads();
    const int count = static_cast<int>(std::min(Index{tile}, lines.length - first));
    float peaks[pixels_per_thread];
    int skipped[pixels_per_thread];
    for_own([&](Attention<Depth>& a, int i) { peaks[i] = a.peak, skipped[i] = lines.skipped(first, i); });
    for (int j = 0; j < count; ++j) {
      for_own([&](Attention<Depth>& a, int i) { peaks[i] = fmaxf(peaks[i], dot(a.query, keys[j])); });
    }
    for_own([&](Attention<Depth>& a, int i) { a.raise_peak(peaks[i]); });
    for (int j = 0; j < count; ++j) {
      for_own([&](Attention<Depth>& a, int i) {
        const float power = __expf(dot(a.query, keys[j]) - a.peak), weight = j == skipped[i] ? 0 : power;
        a.total += weight;
        add_scaled(a.sums, weight, values[j]);
      });
    }
    __syncthreads();
  }
  for_own([&](Attention<Depth>& a, int i) {
    if (lines.position(i) >= lines.length) return;
    const Index pixel = lines.pixel(lines.position(i));
    context.write(pixel, a.sums, 1 / a.total);
    (lines.columns ? log_sums : row_logs)[pixel] = a.peak + std::log(a.total);
  });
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
    const int skipped = lines.skipped(first);
    for (int j = 0; j < count; ++j) {
      const float power = __expf(dot(a, scoring[j]) - (AsKey ? their_logs[j][0] : my_log[0]));
      const float weight = j == skipped ? 0 : power;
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
    launch(attend<Depth>, lines.blocks, tile / pixels_per_thread, lines, Channels(q), Channels(k),
           Channels(v, first, value_channels), Channels(context, first, value_channels), row_logs.data(),
           log_sums.data);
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
