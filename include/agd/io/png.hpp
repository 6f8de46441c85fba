#pragma once

#include <png.h>

#include <array>
#include <csetjmp>
#include <string>
#include <string_view>
#include <vector>

#include "agd/io/raster.hpp"

namespace agd::io {

/// libpng's state, with its errors turned into exceptions.
class PngCodec {
 public:
  png_structp png;
  png_infop info;

  explicit PngCodec(bool writing) : writing_(writing) {
    const auto on_error = [](png_structp state, png_const_charp message) {
      auto& saved = static_cast<PngCodec*>(png_get_error_ptr(state))->message_;
      std::snprintf(saved.data(), saved.size(), "%s", message);
      png_longjmp(state, 1);
    };
    const auto on_warning = [](png_structp, png_const_charp) {};
    png =
        (writing ? png_create_write_struct : png_create_read_struct)(PNG_LIBPNG_VER_STRING, this, on_error, on_warning);
    info = png_create_info_struct(png);
    if (info == nullptr) fail("cannot start libpng");
  }
  PngCodec(const PngCodec&) = delete;
  PngCodec& operator=(const PngCodec&) = delete;
  ~PngCodec() { writing_ ? png_destroy_write_struct(&png, &info) : png_destroy_read_struct(&png, &info, nullptr); }

  /// libpng leaves `calls` by longjmp on an error, so they must own nothing with a destructor.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(png_jmpbuf(png)) != 0) fail("bad PNG: ", message_.data());
    calls();
  }

 private:
  bool writing_;
  std::array<char, 200> message_{};
};

/// Any PNG, as grey or RGB. Alpha is dropped, and samples are not gamma-corrected.
inline Raster decode_png(std::string_view bytes) {
  PngCodec codec(false);
  png_structp png = codec.png;
  codec.guarded([&] {
    png_set_read_fn(png, &bytes, [](png_structp state, png_bytep to, std::size_t count) {
      auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(state));
      if (rest.size() < count) png_error(state, "the file is truncated");
      rest.remove_prefix(rest.copy(reinterpret_cast<char*>(to), count));
    });
    png_read_info(png, codec.info);
    png_set_expand(png);
    png_set_strip_alpha(png);
    png_set_interlace_handling(png);
    png_read_update_info(png, codec.info);
  });
  const bool deep = png_get_bit_depth(png, codec.info) == 16;
  Raster raster(png_get_image_height(png, codec.info), png_get_image_width(png, codec.info),
                png_get_channels(png, codec.info), deep ? 65535 : 255);
  const std::size_t row_bytes = png_get_rowbytes(png, codec.info);
  std::vector<png_byte> data(row_bytes * raster.height);
  std::vector<png_bytep> rows(raster.height);
  for (Index y = 0; y < raster.height; ++y) rows[y] = &data[y * row_bytes];
  codec.guarded([&] {
    png_read_image(png, rows.data());
    png_read_end(png, nullptr);
  });
  for (std::size_t i = 0; i < raster.samples.size(); ++i)
    raster.samples[i] = deep ? data[2 * i] << 8 | data[2 * i + 1] : data[i];
  return raster;
}

/// With 16 bits a sample if `white` is above 255, and otherwise 8.
inline std::string encode_png(const Raster& raster) {
  const bool deep = raster.white > 255;
  std::vector<png_byte> data;
  for (const std::uint16_t sample : raster.samples) {
    if (deep) data.push_back(sample >> 8);
    data.push_back(sample & 0xff);
  }
  std::string bytes;
  PngCodec codec(true);
  codec.guarded([&] {
    const auto append = [](png_structp state, png_bytep from, std::size_t count) {
      append_bytes(*static_cast<std::string*>(png_get_io_ptr(state)), from, static_cast<Index>(count));
    };
    png_set_write_fn(codec.png, &bytes, append, [](png_structp) {});
    png_set_IHDR(codec.png, codec.info, raster.width, raster.height, deep ? 16 : 8,
                 raster.channels == 1 ? PNG_COLOR_TYPE_GRAY : PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_compression_level(codec.png, 2);  // Several times quicker than the default, for a few percent in size.
    png_write_info(codec.png, codec.info);
    for (Index y = 0; y < raster.height; ++y) png_write_row(codec.png, &data[y * (data.size() / raster.height)]);
    png_write_end(codec.png, nullptr);
  });
  return bytes;
}

}  // namespace agd::io
