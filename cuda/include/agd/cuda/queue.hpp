#pragma once

#include <cuda_runtime.h>

#include <mutex>

#include "agd/cuda/device.hpp"

namespace agd::gpu {

/// Throws an `Error` that names `action` unless it succeeded.
void check(cudaError_t status, const char* action);

/// For destructors, which cannot throw: a failure is thrown by the next `Turn`.
void check_later(cudaError_t status) noexcept;

/// The right to queue work, which one thread has at a time. The first one starts the GPU.
class Turn {
 public:
  Turn();

  cudaStream_t stream() const;
  bool capturing() const;
  bool tf32_allowed() const;

 private:
  std::lock_guard<std::recursive_mutex> lock_;
};

}  // namespace agd::gpu
