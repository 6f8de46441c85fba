#pragma once

// The Netpbm family: PBM, PGM and PPM images, in text or binary, and PFM maps of floats.

#include <charconv>
#include <string>
#include <string_view>

#include "agd/core/tensor.hpp"
#include "agd/io/raster.hpp"

namespace agd::io {

/// Reads the numbers of a header, between which there may be white space and comments.
struct NetpbmReader {
  std::string_view rest;

  void skip_blanks() {
    while (!rest.empty() && (rest[0] == '#' || std::isspace(static_cast<unsigned char>(rest[0])) != 0)) {
      rest.remove_prefix(rest[0] == '#' ? std::min(rest.find_first_of("\r\n"), rest.size()) : 1);
    }
  }

  template <class Number>
  Number next(const char* what, std::size_t most_digits = std::string_view::npos) {
    skip_blanks();
    require(!rest.empty(), "the file is truncated");
    Number value{};
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + std::min(rest.size(), most_digits), value);
    require(error == std::errc{}, "the ", what, " is not a valid number");
    rest.remove_prefix(end - rest.data());
    return value;
  }

  /// The binary data, which follows one white-space byte. A header written in text mode on Windows ends in two.
  std::string_view payload(Index bytes) const {
    require(std::ssize(rest) > bytes, "the file is truncated");
    return rest.substr(rest.starts_with("\r\n") && std::ssize(rest) == bytes + 2 ? 2 : 1, bytes);
  }
};

inline bool is_pnm(std::string_view bytes) {
  return bytes.size() > 2 && bytes[0] == 'P' && bytes[1] >= '1' && bytes[1] <= '6';
}

inline Raster decode_pnm(std::string_view bytes) {
  require(is_pnm(bytes), "it is not a PNM image");
  const bool text = bytes[1] <= '3', bitmap = bytes[1] == '1' || bytes[1] == '4';
  const Index channels = bytes[1] == '3' || bytes[1] == '6' ? 3 : 1;
  NetpbmReader reader{bytes.substr(2)};
  const auto width = reader.next<Index>("width"), height = reader.next<Index>("height");
  const int white = bitmap ? 1 : reader.next<int>("largest value");
  require(white >= 1 && white <= 65535, "the largest value must be from 1 to 65535, not ", white);
  require_image_size(height, width);

  const Index row_bytes = bitmap && !text ? divide_up(width, 8) : width * channels * (white > 255 && !text ? 2 : 1);
  const std::string_view data = reader.payload(height * row_bytes);  // Text, too, needs at least a byte a sample.
  const auto byte = [&](Index i) -> unsigned { return static_cast<unsigned char>(data[i]); };
  const auto sample = [&](Index i) {
    if (text) return reader.next<unsigned>("sample", bitmap ? 1 : std::string_view::npos);
    if (bitmap) return byte(i / width * row_bytes + i % width / 8) >> (7 - i % width % 8) & 1;
    return white > 255 ? byte(2 * i) << 8 | byte(2 * i + 1) : byte(i);
  };
  Raster raster(height, width, channels, white);
  for (Index i = 0; i < std::ssize(raster.samples); ++i) {
    const unsigned value = sample(i);
    require(value <= static_cast<unsigned>(white), "a sample exceeds the largest value, ", white);
    raster.samples[i] = bitmap ? 1 - value : value;
  }
  return raster;
}

/// A one-channel PFM as [H, W]. Only the scale's sign counts; it gives the byte order.
inline Tensor<float> decode_pfm(std::string_view bytes) {
  require(bytes.starts_with("Pf"), "it is not a PFM file with one channel");
  NetpbmReader reader{bytes.substr(2)};
  const auto width = reader.next<Index>("width"), height = reader.next<Index>("height");
  const bool big_endian = reader.next<double>("scale") > 0;
  require_image_size(height, width);
  std::string data(reader.payload(height * width * 4));
  for (auto at = data.begin(); big_endian && at != data.end(); at += 4) std::reverse(at, at + 4);
  auto map = Tensor<float>::empty({height, width});
  for (Index y = 0; y < height; ++y) std::memcpy(&map(y), &data[(height - 1 - y) * width * 4], width * 4);
  return map;
}

inline std::string encode_pfm(const Tensor<float>& map) {
  require(map.rank() == 2, "encode_pfm: the map must be [H, W], not ", map.shape());
  const Tensor<float> dense = map.dense();
  std::string bytes = "Pf\n" + std::to_string(map.size(1)) + " " + std::to_string(map.size(0)) + "\n-1\n";
  for (Index y = map.size(0) - 1; y >= 0; --y) append_bytes(bytes, &dense(y), map.size(1));
  return bytes;
}

}  // namespace agd::io
