#pragma once

#include <cstring>
#include <functional>
#include <memory>
#include <string>

#include "agd/core/allocator.hpp"

/// Marks arithmetic that every device shares.
#ifdef __CUDACC__
#define AGD_HOST_DEVICE __host__ __device__
#else
#define AGD_HOST_DEVICE
#endif

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define AGD_ADDRESS_SANITIZER
#endif
#endif

namespace agd {

/// A device supplies memory and copies. It is also the tag that selects its loops and kernels: an op calls
/// `kernel(Device{}, views...)`, and overload resolution does the rest.
struct Cpu {
  static std::shared_ptr<void> allocate(Index bytes, [[maybe_unused]] Allocator& source = allocator()) {
#if defined(__SANITIZE_ADDRESS__) || defined(AGD_ADDRESS_SANITIZER)
    // The sanitizer sees only the bounds of blocks that it handed out itself.
    void* block = ::operator new(bytes, std::align_val_t{64}, std::nothrow);
    require(block != nullptr, "out of memory: a tensor needs ", bytes >> 20, " MB");
    return {block, [](void* address) { ::operator delete(address, std::align_val_t{64}); }};
#else
    return {source.allocate(bytes), [&source](std::byte* address) { source.release(address); }};
#endif
  }

  static void upload(void* device, const void* host, Index bytes) {
    if (bytes > 0) std::memcpy(device, host, bytes);
  }
  static void download(void* host, const void* device, Index bytes) { upload(host, device, bytes); }
  static std::function<void(void*)> download_later(const void* device, Index bytes) {
    return [copy = std::string(static_cast<const char*>(device), bytes)](void* host) {
      upload(host, copy.data(), std::ssize(copy));
    };
  }
  static void synchronize() {}
};

}  // namespace agd
