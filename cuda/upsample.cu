// Linear interpolation of the middle axis of [outer, axis, inner]. A thread makes one element.

#include "blends.cuh"

namespace agd {
namespace gpu {
namespace {

__global__ void tabulate(Interpolation line, Blend* blends) {
  if (const Index i = thread_index(); i < line.outputs) {
    const Interpolation::Blend blend = line[i];
    blends[i] = {int(blend.low), int(blend.high), float(blend.weight)};
  }
}

__global__ void interpolate(const float* x, Interpolation line, const Blend* blends, Index inner, Index count,
                            float* y) {
  const Index i = thread_index(), row = i / inner;
  if (i >= count) return;
  const Blend blend = blends[row % line.outputs];
  const float* from = x + row / line.outputs * line.inputs * inner + i % inner;
  y[i] = blend(from[blend.low * inner], from[blend.high * inner]);
}

/// The outputs that read one input are neighbours. This finds the first of them.
__global__ void find_readers(Interpolation line, const Blend* blends, int* firsts) {
  const Index input = thread_index();
  if (input >= line.inputs) return;
  Index output = 0;
  for (Index end = line.outputs; output < end;) {
    const Index middle = (output + end) / 2;
    blends[middle].high < input ? output = middle + 1 : end = middle;
  }
  firsts[input] = int(output);
}

/// An input's thread adds its readers' shares in order.
__global__ void gather_shares(const float* dy, Interpolation line, const Blend* blends, const int* firsts, Index inner,
                              Index count, float* dx) {
  const Index i = thread_index(), row = i / inner;
  if (i >= count) return;
  const int input = int(row % line.inputs);
  const float* from = dy + row / line.inputs * line.outputs * inner + i % inner;
  float sum = 0;
  for (int output = firsts[input]; output < line.outputs && blends[output].low <= input; ++output) {
    const Blend blend = blends[output];
    sum += blend(blend.low == input ? 1 : 0, blend.high == input ? 1 : 0) * from[output * inner];
  }
  dx[i] += sum;
}

}  // namespace

Buffer<Blend> blends_of(const Interpolation& line) {
  require(std::max(line.inputs, line.outputs) <= INT32_MAX, "upsample: an axis is too long for the GPU");
  auto blends = Buffer<Blend>::empty({line.outputs});
  launch_threads(tabulate, line.outputs, line, blends.data());
  return blends;
}

}  // namespace gpu

void upsample_forward(Cuda, const Input<float>& x, const Interpolation& line, const View<float>& y) {
  const Index count = y.shape.count();
  gpu::launch_threads(gpu::interpolate, count, x.data, line, gpu::blends_of(line).data(), y.shape[2], count, y.data);
}

void upsample_backward(Cuda, const Input<float>& dy, const Interpolation& line, const View<float>& dx) {
  const Index count = dx.shape.count();
  const auto blends = gpu::blends_of(line);
  const auto firsts = gpu::Buffer<int>::empty({line.inputs});
  gpu::launch_threads(gpu::find_readers, line.inputs, line, blends.data(), firsts.data());
  gpu::launch_threads(gpu::gather_shares, count, dy.data, line, blends.data(), firsts.data(), dx.shape[2], count,
                      dx.data);
}

}  // namespace agd
