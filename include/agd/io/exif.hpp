#pragma once

// Cameras store a JPEG as the sensor saw it, and note in an EXIF tag how to turn it. Viewers show it turned.

#include <string_view>

#include "agd/core/indices.hpp"
#include "agd/core/view.hpp"
#include "agd/io/raster.hpp"

namespace agd::io {

/// The unsigned number in the `count` bytes at `at`, or 0 if they are not all there.
inline std::size_t number_at(std::string_view bytes, std::size_t at, std::size_t count, bool big_endian = true) {
  std::size_t value = 0;
  for (std::size_t i = 0; i < count && at + count <= bytes.size(); ++i) {
    value = value << 8 | static_cast<unsigned char>(bytes[at + (big_endian ? i : count - 1 - i)]);
  }
  return value;
}

/// The orientation tag in the first directory of a TIFF structure: from 1, upright, to 8.
inline int tiff_orientation(std::string_view tiff) {
  constexpr std::size_t orientation_tag = 0x112, entry_size = 12;
  const auto number = [&](std::size_t at, std::size_t count) { return number_at(tiff, at, count, tiff[0] == 'M'); };
  const std::size_t directory = tiff.empty() ? 0 : number(4, 4);
  for (std::size_t i = 0; directory > 0 && i < number(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + i * entry_size, value = number(entry + 8, 2);
    if (number(entry, 2) == orientation_tag && value >= 1 && value <= 8) return static_cast<int>(value);
  }
  return 1;
}

inline int jpeg_orientation(std::string_view bytes) {
  constexpr std::size_t app1 = 0xffe1, start_of_scan = 0xffda;
  constexpr std::string_view signature("Exif\0\0", 6);
  for (std::size_t at = 2; at + 4 <= bytes.size() && number_at(bytes, at, 2) != start_of_scan;) {
    const std::size_t length = number_at(bytes, at + 2, 2);
    const std::string_view segment = bytes.substr(at + 4, length - 2);
    if (number_at(bytes, at, 2) == app1 && segment.starts_with(signature)) {
      return tiff_orientation(segment.substr(signature.size()));
    }
    at += 2 + length;
  }
  return 1;
}

inline Raster turned_upright(Raster stored, int orientation) {
  if (orientation == 1) return stored;
  View<const std::uint16_t> view{stored.samples.data(), {stored.height, stored.width, stored.channels}};
  if (orientation >= 5) view = view.permute({1, 0, 2});
  if (orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7) view = view.flip(1);
  if (orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8) view = view.flip(0);
  Raster upright(view.shape[0], view.shape[1], stored.channels, stored.white);
  auto to = upright.samples.begin();  // Not `for_each`: a loader's thread must not take the pool.
  for (const auto [y, x, c] : indices<3>(view.shape)) *to++ = view(y, x, c);
  return upright;
}

}  // namespace agd::io
