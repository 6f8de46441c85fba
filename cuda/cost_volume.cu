// Neighbouring threads take neighbouring channels, so a warp reads and writes whole pixels.

#include "agd/cuda/launch.cuh"

namespace agd {
namespace gpu {

struct Volume {
  Index batch, levels, pixels, width, groups, extras;
  Comparison comparison;

  Volume(const Shape& volume, Index features, Index group_count, Matching matching)
      : batch(volume[0]),
        levels(volume[1]),
        pixels(volume[2] * volume[3]),
        width(volume[3]),
        groups(group_count),
        extras((volume[4] - groups) / 2),
        comparison{matching, features / groups} {}

  AGD_HOST_DEVICE Index features() const { return groups * comparison.members; }
  AGD_HOST_DEVICE Index channels() const { return groups + 2 * extras; }
  __device__ Index cell(Index n, Index level, Index pixel) const {
    return ((n * levels + level) * pixels + pixel) * channels();
  }
};

namespace {

/// One thread's levels share its left features, and neighbouring pixels share the right ones through the cache.
constexpr int levels_per_thread = 12;

/// Compares a group with the `seen` groups at `right` and before it, which lie `pitch` apart.
template <Matching Kind, int Width, class T>
__device__ void compare_group(const T* left, const T* right, int members, int pitch, int seen,
                              T (&costs)[levels_per_thread]) {
  const Comparison comparison{Kind, members};
  float sums[levels_per_thread]{};
  for (int member = 0; member < members; member += Width) {
    const auto own = Pack<T, Width>::load(left + member);
    AGD_UNROLL for (int k = 0; k < levels_per_thread; ++k) {
      const auto other = Pack<T, Width>::load(right + (member - std::min(k, seen - 1) * pitch));
      AGD_UNROLL for (int i = 0; i < Width; ++i) sums[k] += comparison.term<float>(own.at[i], other.at[i]);
    }
  }
  AGD_UNROLL for (int k = 0; k < levels_per_thread; ++k) costs[k] = comparison.result(sums[k]);
}

template <Matching Kind, int Width, class T>
__global__ void compare_views(Volume v, Stereo<const T*> features, Stereo<const T*> extra, T* volume) {
  const Index c = thread_index() % v.channels(), place = thread_index() / v.channels(), e = c - v.groups;
  const Index at = place % (v.pixels * v.batch), first = place / (v.pixels * v.batch) * levels_per_thread;
  if (first >= v.levels) return;
  const int count = int(std::min(v.levels - first, Index{levels_per_thread}));
  const int seen = int(std::clamp<Index>(at % v.width + 1 - first, 0, count));
  T costs[levels_per_thread]{};
  if (seen > 0 && e < 0) {
    const Index offset = at * v.features() + c * v.comparison.members;
    compare_group<Kind, Width>(features.left + offset, features.right + offset - first * v.features(),
                               int(v.comparison.members), int(v.features()), seen, costs);
  } else if (seen > 0) {
    const T* from = e < v.extras ? extra.left + at * v.extras + e : extra.right + ((at - first - 1) * v.extras + e);
    const int pitch = e < v.extras ? 0 : int(v.extras);
    AGD_UNROLL for (int k = 0; k < levels_per_thread; ++k) costs[k] = from[-std::min(k, seen - 1) * pitch];
  }
  T* const out = volume + v.cell(at / v.pixels, first, at % v.pixels) + c;
  AGD_UNROLL for (int k = 0; k < levels_per_thread; ++k) {
    if (k < count) out[k * v.pixels * v.channels()] = k < seen ? costs[k] : T(0);
  }
}

/// A thread gathers the gradient of one pack of features, or of one extra channel, of one pixel of one view.
template <int Width, class T>
__global__ void gather_gradient(Volume v, bool right, const T* own, const T* other, const T* volume, const T* d_volume,
                                float* d_features, float* d_extra) {
  const Index packs = v.features() / Width, column = thread_index() % (packs + v.extras);
  const Index at = thread_index() / (packs + v.extras), n = at / v.pixels, pixel = at % v.pixels, x = pixel % v.width;
  if (n >= v.batch) return;
  const Index levels = std::min(v.levels, right ? v.width - x : x + 1);
  const auto cell = [&](Index d) { return v.cell(n, d, right ? pixel + d : pixel); };
  float sums[Width]{};
  if (const Index e = column - packs; e >= 0) {
    for (Index d = 0; d < levels; ++d) sums[0] += d_volume[cell(d) + v.groups + (right ? v.extras : 0) + e];
    d_extra[at * v.extras + e] = sums[0];
    return;
  }
  const Index offset = at * v.features() + column * Width, group = column * Width / v.comparison.members;
  const auto mine = Pack<T, Width>::load(own + offset);
  for (Index d = 0; d < levels; ++d) {
    const auto theirs = Pack<T, Width>::load(other + offset + (right ? d : -d) * v.features());
    const auto factor = v.comparison.factor<float>(volume[cell(d) + group], d_volume[cell(d) + group]);
    AGD_UNROLL for (int i = 0; i < Width; ++i) sums[i] += factor * v.comparison.slope<float>(mine.at[i], theirs.at[i]);
  }
  AGD_UNROLL for (int i = 0; i < Width; ++i) d_features[offset + i] = sums[i];
}

}  // namespace
}  // namespace gpu

template <class T>
void cost_volume_forward(Cuda, const Stereo<Input<T>>& features, const Stereo<Input<T>>& extra, Index groups,
                         Matching matching, const View<T>& volume) {
  using namespace gpu;
  const Volume v(volume.shape, features.left.shape[3], groups, matching);
  const Stereo views{features.left.data, features.right.data};
  const Index count = divide_up(v.levels, levels_per_thread) * v.batch * v.pixels * v.channels();
  const std::array packed{views.left, views.right};
  with_pack_width(v.comparison.members, packed, [&]<int Width>(std::integral_constant<int, Width>) {
    launch_threads(matching == Matching::distance ? compare_views<Matching::distance, Width, T>
                                                  : compare_views<Matching::correlation, Width, T>,
                   count, v, views, Stereo{extra.left.data, extra.right.data}, volume.data);
  });
}

template <class T>
void cost_volume_backward(Cuda, const Stereo<Input<T>>& features, Index groups, Matching matching,
                          const Input<T>& volume, const Input<T>& d_volume, const Stereo<View<float>>& d_features,
                          const Stereo<View<float>>& d_extra) {
  using namespace gpu;
  const Volume v(volume.shape, features.left.shape[3], groups, matching);
  const T *left = features.left.data, *right = features.right.data;
  with_pack_width(v.comparison.members, std::array{left, right}, [&]<int Width>(std::integral_constant<int, Width>) {
    const Index count = v.batch * v.pixels * (v.features() / Width + v.extras);
    launch_threads(gather_gradient<Width, T>, count, v, false, left, right, volume.data, d_volume.data,
                   d_features.left.data, d_extra.left.data);
    launch_threads(gather_gradient<Width, T>, count, v, true, right, left, volume.data, d_volume.data,
                   d_features.right.data, d_extra.right.data);
  });
}

template void cost_volume_forward(Cuda, const Stereo<Input<float>>&, const Stereo<Input<float>>&, Index, Matching,
                                  const View<float>&);
template void cost_volume_forward(Cuda, const Stereo<Input<bf16>>&, const Stereo<Input<bf16>>&, Index, Matching,
                                  const View<bf16>&);
template void cost_volume_backward<float>(Cuda, const Stereo<Input<float>>&, Index, Matching, const Input<float>&,
                                          const Input<float>&, const Stereo<View<float>>&, const Stereo<View<float>>&);
template void cost_volume_backward<bf16>(Cuda, const Stereo<Input<bf16>>&, Index, Matching, const Input<bf16>&,
                                         const Input<bf16>&, const Stereo<View<float>>&, const Stereo<View<float>>&);

}  // namespace agd
