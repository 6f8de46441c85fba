// A thread takes one pixel, and interpolates each of its scores from the small volume as it needs it.

#include <cfloat>
#include <cmath>

#include "blends.cuh"

namespace agd {
namespace gpu {
namespace {

struct Scores {
  const float* data;
  Enlargement axes;
  const Blend *levels, *rows, *columns;

  AGD_HOST_DEVICE Index pixels() const { return axes.rows.outputs * axes.columns.outputs; }
};

/// The softmax over one pixel's disparities.
class Distribution {
 public:
  __device__ Distribution(const Scores& scores, Index n, Index pixel)
      : levels_(scores.levels),
        count_(static_cast<int>(scores.axes.levels.outputs)),
        plane_(scores.axes.rows.inputs * scores.axes.columns.inputs),
        row_(scores.rows[pixel / scores.axes.columns.outputs]),
        column_(scores.columns[pixel % scores.axes.columns.outputs]),
        top_(scores.data + n * scores.axes.levels.inputs * plane_ + row_.low * scores.axes.columns.inputs),
        bottom_(top_ + (row_.high - row_.low) * scores.axes.columns.inputs) {
    for_each_score([&](float, const Blend&, float score) { peak_ = std::max(peak_, score); });
    for_each_score([&](float disparity, const Blend&, float score) {
      const float power = __expf(score - peak_);
      total_ += power;
      mean_ += disparity * power;
    });
    mean_ /= total_;
  }

  __device__ float mean() const { return mean_; }
  __device__ float probability(float score) const { return __expf(score - peak_) * (1 / total_); }

  /// Calls `visit(disparity, its blend of levels, score)` in order.
  template <class Visit>
  __device__ void for_each_score(const Visit& visit) const {
    int loaded = -2;
    float low = 0, high = 0;
    for (int k = 0; k < count_; ++k) {
      const Blend blend = levels_[k];
      if (blend.low != loaded) {
        low = blend.low == loaded + 1 ? high : at_level(blend.low);
        high = at_level(blend.high);
        loaded = blend.low;
      }
      visit(static_cast<float>(k), blend, blend(low, high));
    }
  }

 private:
  __device__ float at_level(Index level) const {
    const float *top = top_ + level * plane_, *bottom = bottom_ + level * plane_;
    return row_(column_(top[column_.low], top[column_.high]), column_(bottom[column_.low], bottom[column_.high]));
  }

  const Blend* levels_;
  int count_;
  Index plane_;
  Blend row_, column_;
  const float *top_, *bottom_;
  float peak_ = -FLT_MAX, total_ = 0, mean_ = 0;
};

__global__ void expect_disparity(Scores scores, Index count, float* disparity) {
  const Index i = thread_index();
  if (i < count) disparity[i] = Distribution(scores, i / scores.pixels(), i % scores.pixels()).mean();
}

/// Writes the gradient of each level at the images' size. A level is complete once the disparities have passed it.
__global__ void expect_backward(Scores scores, Index count, const float* d_disparity, float* d_widened) {
  const Index i = thread_index(), pixels = scores.pixels(), levels = scores.axes.levels.inputs;
  if (i >= count) return;
  const Distribution p(scores, i / pixels, i % pixels);
  const float d_mean = d_disparity[i];
  float* const out = d_widened + i / pixels * levels * pixels + i % pixels;
  int level = 0;
  float d_level = 0, d_next = 0;
  const auto move_to = [&](int target) {
    for (; level < target; ++level, d_level = d_next, d_next = 0) out[level * pixels] = d_level;
  };
  p.for_each_score([&](float disparity, const Blend& blend, float score) {
    move_to(blend.low);
    const float d_score = d_mean * p.probability(score) * (disparity - p.mean());
    d_level += (1 - blend.weight) * d_score;  // At the last level the weight is 0.
    d_next += blend.weight * d_score;
  });
  move_to(int(levels));
}

template <class Kernel, class... Arguments>
void launch_on_pixels(Kernel kernel, const View<float>& scores, const Enlargement& axes, Arguments... arguments) {
  const auto levels = blends_of(axes.levels), rows = blends_of(axes.rows), columns = blends_of(axes.columns);
  const Scores all{scores.data, axes, levels.data(), rows.data(), columns.data()};
  const Index count = scores.shape[0] * all.pixels();
  launch_threads(kernel, count, all, count, arguments...);
}

}  // namespace
}  // namespace gpu

void soft_argmin_forward(Cuda, const View<float>& scores, const Enlargement& axes, const View<float>& disparity) {
  gpu::launch_on_pixels(gpu::expect_disparity, scores, axes, disparity.data);
}

void soft_argmin_backward(Cuda, const View<float>& scores, const Enlargement& axes, const Input<float>& d_disparity,
                          const View<float>& d_widened) {
  gpu::launch_on_pixels(gpu::expect_backward, scores, axes, d_disparity.data, d_widened.data);
}

}  // namespace agd
