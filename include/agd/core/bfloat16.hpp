#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace agd {

/// The upper half of a float. It only stores: arithmetic happens in `float`, and results round to the nearest even.
struct bf16 {
  std::uint16_t bits;

  bf16() = default;
  constexpr bf16(float x) : bits(rounded(std::bit_cast<std::uint32_t>(x))) {}
  constexpr operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

 private:
  static constexpr std::uint16_t rounded(std::uint32_t x) {
    const bool nan = static_cast<std::int32_t>(x & 0x7fffffff) > 0x7f800000;
    return static_cast<std::uint16_t>((nan ? x | 0x400000 : x + 0x7fff + (x >> 16 & 1)) >> 16);
  }
};

/// The type in which arithmetic on T is done, and in which its sums and weights are kept.
template <class T>
using Wide = std::conditional_t<std::is_same_v<std::remove_const_t<T>, bf16>, float, std::remove_const_t<T>>;

}  // namespace agd
