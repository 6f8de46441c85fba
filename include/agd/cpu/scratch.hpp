#pragma once

#include <memory>

#include "agd/core/device.hpp"

namespace agd::cpu {

/// Uninitialised working memory for one task. Each thread reuses its own, which therefore stays in its cache.
class Scratch {
 public:
  [[gnu::noinline]] explicit Scratch(Index floats)
      : memory_(Cpu::allocate(floats * Index{sizeof(float)}, own_allocator())) {}

  float* data() const { return static_cast<float*>(memory_.get()); }
  operator float*() const { return data(); }

 private:
  static Allocator& own_allocator() {
    thread_local Allocator instance(Index{32} << 20);
    static const bool capped = address_space_is_capped();  // Then the room that a job reserved must serve this too.
    return capped ? allocator() : instance;
  }

  std::shared_ptr<void> memory_;
};

/// A row length in floats that is an odd number of cache lines, so that rows do not compete for cache sets.
constexpr Index odd_pitch(Index floats) { return (divide_up(floats, 16) | 1) * 16; }

}  // namespace agd::cpu
