#pragma once

#include "agd/cuda/launch.cuh"

namespace agd::gpu {

/// An `Interpolation::Blend` that one instruction reads, and without its `double`, which most GPUs compute slowly.
struct alignas(16) Blend {
  int low, high;
  float weight;

  __device__ float operator()(float at_low, float at_high) const { return (1 - weight) * at_low + weight * at_high; }
};

/// The blend of each output.
Buffer<Blend> blends_of(const Interpolation& line);

}  // namespace agd::gpu
