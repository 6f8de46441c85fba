#pragma once

#include <functional>
#include <memory>
#include <string>

#include "agd/core/shape.hpp"

struct CUstream_st;  // What a cudaStream_t points to.

namespace agd {

/// The process's GPU. All work goes into one stream, in the order of the calls, and runs while the host goes on. So
/// any thread may use any tensor, and freed memory is reused at once.
struct Cuda {
  static std::shared_ptr<void> allocate(Index bytes);

  /// Returns as soon as `host` may be changed. The copy overlaps the work that is still queued.
  static void upload(void* device, const void* host, Index bytes);
  static void download(void* host, const void* device, Index bytes);
  /// Queues a copy. The result waits for that copy alone, and writes it to the given address.
  static std::function<void(void*)> download_later(const void* device, Index bytes);
  /// Waits for all that is queued.
  static void synchronize();

  /// Records the kernels of `work` as a graph without running them. The result queues them all in one launch. `work`
  /// must not wait for the GPU, and must free exactly the tensors that it makes.
  static std::function<void()> capture(const std::function<void()>& work);

  /// Chooses the GPU, before the first tensor is made. The default is 0.
  static void select(int index);
  static std::string name();

  static CUstream_st* stream();
  /// Later work goes into the caller's stream, after all earlier work. Set another before destroying it.
  static void set_stream(CUstream_st* stream);

  /// Lets `float` products round their factors to 10 bits, for the tensor cores. The default is not to.
  static void allow_tf32(bool allowed);

  struct Usage {
    Index live = 0, peak = 0;  ///< Bytes in tensors.
  };
  static Usage usage();
  /// Gives the memory that holds no tensor back to the driver.
  static void trim();
};

}  // namespace agd
