#pragma once

// Compiles the kernels once for each instruction set, each time in a namespace of its own and under a target pragma,
// and chooses among them at run time. So plain -O2 gives full speed, and the binary runs on any CPU.
// All that the kernels include must come first, or it too would be compiled for that target.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "agd/core/indices.hpp"
#include "agd/core/kernel_types.hpp"
#include "agd/core/map.hpp"
#include "agd/cpu/scratch.hpp"
#include "agd/cpu/selection.hpp"
#include "agd/cpu/winograd_schemes.hpp"

#ifdef __CUDACC__
namespace agd::cpu {

/// nvcc never sees the kernels. It reads the ops for their functors, and for tensors on the GPU.
template <class T, class Kernel>
bool run_tuned(const Kernel&) {
  static_assert(!std::is_same_v<Wide<T>, float>, "compute on CPU tensors in a .cpp file, not in a .cu file");
  return false;
}

}  // namespace agd::cpu
#else

#define AGD_VECTOR_TYPES(lanes)                                            \
  using Vec = float __attribute__((vector_size(4 * (lanes))));             \
  using IntVec = std::int32_t __attribute__((vector_size(4 * (lanes))));   \
  using WordVec = std::uint32_t __attribute__((vector_size(4 * (lanes)))); \
  using HalfVec = std::uint16_t __attribute__((vector_size(2 * (lanes))))

/// A loop that is always unrolled, so that the arrays which it indexes can live in registers.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define AGD_UNROLLED(i, count) _Pragma("GCC unroll 32") for (int i = 0; i < (count); ++i)

// NOLINTBEGIN(readability-duplicate-include)
namespace agd::cpu::portable {
AGD_VECTOR_TYPES(AGD_PORTABLE_LANES);
inline constexpr bool has_masks = false, has_bf16 = AGD_PORTABLE_LANES == 16;
inline Vec multiply_add(Vec a, Vec b, Vec c) { return a * b + c; }
/// Each lane of a and b holds two bf16 numbers, and both products are added.
inline Vec multiply_add(WordVec a, WordVec b, Vec c) {
  return c + Vec(a << 16) * Vec(b << 16) + Vec(a & 0xffff0000) * Vec(b & 0xffff0000);
}
inline Vec square_root(Vec x) {
  for (int i = 0; i < AGD_PORTABLE_LANES; ++i) x[i] = std::sqrt(x[i]);
  return x;
}
/// Each lane of a and b holds two 16-bit integers, and both products are added.
inline IntVec multiply_add(WordVec a, WordVec b, IntVec c) {
  return c + (IntVec(a << 16) >> 16) * (IntVec(b << 16) >> 16) + (IntVec(a) >> 16) * (IntVec(b) >> 16);
}
inline WordVec widen(HalfVec x) { return __builtin_convertvector(x, WordVec); }
inline HalfVec narrow(WordVec x) { return __builtin_convertvector(x, HalfVec); }
#include "agd/cpu/kernels/all.inl"
}  // namespace agd::cpu::portable

#ifdef AGD_X86_KERNELS
#include <immintrin.h>

#define AGD_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define AGD_BEGIN_TARGET(name) AGD_PRAGMA(clang attribute push(__attribute__((target(name))), apply_to = function))
#define AGD_END_TARGET AGD_PRAGMA(clang attribute pop)
#else
#define AGD_BEGIN_TARGET(name) AGD_PRAGMA(GCC push_options) AGD_PRAGMA(GCC target(name))
#define AGD_END_TARGET AGD_PRAGMA(GCC pop_options)
#endif

AGD_BEGIN_TARGET("avx2,fma")
namespace agd::cpu::avx2 {
AGD_VECTOR_TYPES(8);
inline constexpr bool has_masks = false, has_bf16 = false;
inline Vec multiply_add(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
inline Vec square_root(Vec x) { return _mm256_sqrt_ps(x); }
inline IntVec multiply_add(WordVec a, WordVec b, IntVec c) {
  return c + IntVec(_mm256_madd_epi16(__m256i(a), __m256i(b)));
}
inline WordVec widen(HalfVec x) { return WordVec(_mm256_cvtepu16_epi32(__m128i(x))); }
inline HalfVec narrow(WordVec x) {
  return HalfVec(_mm_packus_epi32(_mm256_castsi256_si128(__m256i(x)), _mm256_extracti128_si256(__m256i(x), 1)));
}
#include "agd/cpu/kernels/all.inl"
}  // namespace agd::cpu::avx2
AGD_END_TARGET

AGD_BEGIN_TARGET("avx2,fma,bmi2,avx512f,avx512dq,avx512vl,avx512bw")
namespace agd::cpu::avx512 {
AGD_VECTOR_TYPES(16);
#include "agd/cpu/kernels/avx512.inl"
inline constexpr bool has_bf16 = false;
inline IntVec multiply_add(WordVec a, WordVec b, IntVec c) {
  return c + IntVec(_mm512_madd_epi16(__m512i(a), __m512i(b)));
}
#include "agd/cpu/kernels/all.inl"
}  // namespace agd::cpu::avx512
AGD_END_TARGET

AGD_BEGIN_TARGET("avx2,fma,bmi2,avx512f,avx512dq,avx512vl,avx512bw,avx512vnni,avx512bf16")
namespace agd::cpu::avx512_bf16 {
AGD_VECTOR_TYPES(16);
#include "agd/cpu/kernels/avx512.inl"
inline constexpr bool has_bf16 = true;
inline IntVec multiply_add(WordVec a, WordVec b, IntVec c) {
  return IntVec(_mm512_dpwssd_epi32(__m512i(c), __m512i(a), __m512i(b)));
}
// The intrinsics for these three instructions crash clang 16's optimiser.
inline Vec multiply_add(WordVec a, WordVec b, Vec c) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
  return c;
}
inline HalfVec to_bf16(Vec x) {
  HalfVec rounded;
  asm("vcvtneps2bf16 %1, %0" : "=v"(rounded) : "v"(x));
  return rounded;
}
inline void store_two(bf16* to, Vec first, Vec second) {
  asm("vcvtne2ps2bf16 %0, %1, %0" : "+v"(first) : "v"(second));
  __builtin_memcpy(static_cast<void*>(to), &first, sizeof first);
}
#include "agd/cpu/kernels/all.inl"
}  // namespace agd::cpu::avx512_bf16
AGD_END_TARGET

#undef AGD_END_TARGET
#undef AGD_BEGIN_TARGET
#undef AGD_PRAGMA
#endif
// NOLINTEND(readability-duplicate-include)
#undef AGD_UNROLLED
#undef AGD_VECTOR_TYPES

namespace agd::cpu {

/// Calls `kernel(isa)` with the selected set's tag, by which argument-dependent lookup finds that set's functions.
/// Returns false, having done nothing, if elements of type T are left to the plain loops.
template <class T, class Kernel>
bool run_tuned([[maybe_unused]] const Kernel& kernel) {
  if constexpr (std::is_same_v<Wide<T>, float>) {
    const Kernels selected = selected_kernels();
    if (selected == Kernels::portable) kernel(portable::Isa{});
#ifdef AGD_X86_KERNELS
    if (selected == Kernels::avx2) kernel(avx2::Isa{});
    if (selected == Kernels::avx512) kernel(avx512::Isa{});
    // Floats gain nothing from the last set, so they are not compiled for it.
    if (selected == Kernels::avx512_bf16) {
      kernel(std::conditional_t<std::is_same_v<T, bf16>, avx512_bf16::Isa, avx512::Isa>{});
    }
#endif
    return selected != Kernels::plain;
  }
  return false;
}

}  // namespace agd::cpu
#endif
