#pragma once

// The renderer is written once for any `Real`: a `float` is one pixel, as on a GPU, and `Lanes` are four or eight side
// by side. Where pixels may disagree, it says `choose` for `?:`, and skips work unless `any` of them needs it.

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "agd/core/device.hpp"

namespace agd::scene {

AGD_HOST_DEVICE inline bool any(bool holds) { return holds; }
AGD_HOST_DEVICE inline float choose(bool holds, float yes, float no) { return holds ? yes : no; }
AGD_HOST_DEVICE inline float root(float x) { return std::sqrt(x); }
AGD_HOST_DEVICE inline float largest(float x) { return x; }
AGD_HOST_DEVICE inline void load(const float* from, float& x) { x = *from; }
AGD_HOST_DEVICE inline void store(float* to, float x) { *to = x; }

template <class To, class From>
AGD_HOST_DEVICE To as(const From& x)
  requires std::is_arithmetic_v<From>
{
  return static_cast<To>(x);
}

template <class Real>
inline constexpr int lane_count = sizeof(Real) / 4;

#ifndef __CUDACC__
/// Comparing them gives `Lanes<int, N>`, with all bits set where the comparison holds.
template <class T, int N>
struct Lanes {
  // NOLINTNEXTLINE(modernize-use-using): an alias would lose the attributes.
  typedef T Raw __attribute__((vector_size(4 * N), aligned(4))), Four __attribute__((vector_size(16)));
  alignas(4 * N) Raw raw;

  Lanes(T value = 0) : Lanes(value, std::make_integer_sequence<int, N>{}) {}
  // Being written out, these make lanes travel in memory, and so alike in files with and without AVX; and they copy in
  // one piece, where g++ would copy two halves and then wait to read them whole.
  // NOLINTBEGIN(modernize-use-equals-default)
  Lanes(const Lanes& other) : raw(other.raw) {}
  Lanes& operator=(const Lanes& other) {
    raw = other.raw;
    return *this;
  }
  // NOLINTEND(modernize-use-equals-default)

  static Lanes of(const Raw& values) {
    Lanes result;
    result.raw = values;
    return result;
  }

#define AGD_EACH_LANE(Result, op) \
  friend auto operator op(const Lanes& a, const Lanes& b) { return Lanes<Result, N>::of(a.raw op b.raw); }
  // clang-format off
  AGD_EACH_LANE(T, +) AGD_EACH_LANE(T, -) AGD_EACH_LANE(T, *) AGD_EACH_LANE(T, /) AGD_EACH_LANE(T, &) AGD_EACH_LANE(T, ^)
  AGD_EACH_LANE(int, <) AGD_EACH_LANE(int, >) AGD_EACH_LANE(int, ==) AGD_EACH_LANE(int, !=)
  Lanes operator>>(int bits) const { return of(raw >> bits); }
  // clang-format on
#undef AGD_EACH_LANE

  friend void load(const T* from, Lanes& x) { x.raw = *reinterpret_cast<const Raw*>(from); }
  friend void store(T* to, const Lanes& x) { *reinterpret_cast<Raw*>(to) = x.raw; }

 private:
  /// By way of a short vector, or g++ would fill one lane after another.
  template <int... Lane>
  Lanes(T value, std::integer_sequence<int, Lane...>)
      : raw(__builtin_shufflevector(value - Four{}, Four{}, 0 * Lane...)) {}
};

template <int N>
bool any(const Lanes<int, N>& holds) {
  auto four = __builtin_shufflevector(holds.raw, holds.raw, 0, 1, 2, 3);
  four |= __builtin_shufflevector(holds.raw, holds.raw, N - 4, N - 3, N - 2, N - 1);
  const auto words = std::bit_cast<std::array<std::uint64_t, 2>>(four);
  return (words[0] | words[1]) != 0;
}

template <int N, class Real = Lanes<float, N>>
Real choose(const Lanes<int, N>& holds, const std::type_identity_t<Real>& yes, const std::type_identity_t<Real>& no) {
  return Real::of(holds.raw < 0 ? yes.raw : no.raw);
}

template <class To, class From, int N>
Lanes<To, N> as(const Lanes<From, N>& x) {
  return Lanes<To, N>::of(__builtin_convertvector(x.raw, typename Lanes<To, N>::Raw));
}

template <int N>
float largest(const Lanes<float, N>& x) {
  float most = x.raw[0];
  for (int i = 1; i < N; ++i) most = x.raw[i] > most ? x.raw[i] : most;
  return most;
}

/// By Newton's steps towards 1/√x, from a guess that halves the exponent. `std::sqrt` would go lane by lane, for errno.
template <int N>
Lanes<float, N> root(const Lanes<float, N>& x) {
  const auto bits = reinterpret_cast<typename Lanes<std::uint32_t, N>::Raw>(x.raw);
  auto inverse = x.of(reinterpret_cast<typename Lanes<float, N>::Raw>(0x5f3759df - (bits >> 1)));
  for (int step = 0; step < 3; ++step) inverse = inverse * (1.5F - 0.5F * x * inverse * inverse);
  return x * inverse;
}
#endif

/// As many `T`s as `Real` has lanes.
template <class Real, class T>
using Like = decltype(as<T>(std::declval<Real>()));

template <class A, class B>
AGD_HOST_DEVICE auto lesser(const A& a, const B& b) {
  return choose(a < b, a, b);
}

template <class A, class B>
AGD_HOST_DEVICE auto greater(const A& a, const B& b) {
  return choose(a > b, a, b);
}

template <class Real>
AGD_HOST_DEVICE Real magnitude(const Real& x) {
  return greater(x, 0 - x);
}

template <class Real>
AGD_HOST_DEVICE Real saturate(const Real& x) {
  return lesser(greater(x, 0.F), 1.F);
}

}  // namespace agd::scene
