#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>

#include "agd/core/error.hpp"

// The floats in a vector of the portable kernels. With 16 they have the layout of `avx512_bf16`, which any CPU can thus
// test. A build that sets it has no other kernels.
#ifndef AGD_PORTABLE_LANES
#define AGD_PORTABLE_LANES 4
#ifdef __x86_64__
#define AGD_X86_KERNELS
#endif
#endif

namespace agd::cpu {

/// Which code runs the heavy ops on floats. `plain` is the nested loops that define each op.
enum class Kernels { plain, portable, avx2, avx512, avx512_bf16 };

inline constexpr std::array kernel_names{"plain", "portable", "avx2", "avx512", "avx512_bf16"};

inline const char* name(Kernels kernels) { return kernel_names[static_cast<int>(kernels)]; }

inline Kernels kernels_named(std::string_view text) {
  const auto* const found = std::ranges::find(kernel_names, text);
  require(found != kernel_names.end(), "there are no kernels called ", text,
          "; choose avx512_bf16, avx512, avx2, portable or plain");
  return static_cast<Kernels>(found - kernel_names.begin());
}

/// The fastest kernels that this CPU runs. It also runs all that are listed before them.
inline Kernels best_kernels() {
#ifdef AGD_X86_KERNELS
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("bmi2");
    if (!wide) return Kernels::avx2;
    const bool pairs = __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bf16");
    return pairs ? Kernels::avx512_bf16 : Kernels::avx512;
  }
#endif
  return Kernels::portable;
}

inline std::atomic<Kernels>& selected_kernels() {
  static std::atomic<Kernels> selected = best_kernels();
  return selected;
}

/// Overrides the choice for the whole process, to test or to measure.
inline void select_kernels(Kernels kernels) {
  require(kernels <= best_kernels(), "this CPU cannot run the ", name(kernels), " kernels");
  selected_kernels() = kernels;
}

}  // namespace agd::cpu
