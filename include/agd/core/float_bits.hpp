#pragma once

// What can be read off, or done to, the bits of a floating-point number.

#include <bit>
#include <cmath>
#include <cstdint>

#include "agd/core/device.hpp"

namespace agd {

/// `std::isfinite` is always true under -ffast-math, and these headers are compiled with the user's flags.
AGD_HOST_DEVICE inline bool is_finite(double x) {
  const volatile auto bits = std::bit_cast<std::uint64_t>(x);
  return (bits >> 52 & 0x7ff) != 0x7ff;
}

inline float from_fp16(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16, rest = bits & 0x7fffU;
  if (rest < 0x400)
    return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(static_cast<float>(rest) * 0x1p-24F));
  return std::bit_cast<float>(sign | ((rest << 13) + (rest < 0x7c00 ? 112U << 23 : 224U << 23)));
}

/// Rounds to nearest, ties to even. From 65,520 on, the result is infinite.
inline std::uint16_t to_fp16(float x) {
  const std::uint32_t bits = std::bit_cast<std::uint32_t>(x), rest = bits & 0x7fffffff;
  std::uint32_t half = rest > 0x7f800000 ? 0x7e00 : 0x7c00;
  if (rest < 113U << 23) {
    half = static_cast<std::uint32_t>(std::lrint(std::bit_cast<float>(rest) * 0x1p24F));
  } else if (rest < 143U << 23) {
    half = (rest - (112U << 23) + 0xfff + (rest >> 13 & 1)) >> 13;
  }
  return static_cast<std::uint16_t>((bits >> 16 & 0x8000) | half);
}

}  // namespace agd
