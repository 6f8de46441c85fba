#pragma once

// JPEG and BMP, through stb_image.

#include <memory>
#include <string_view>

#include "agd/io/raster.hpp"

// Our copy of stb_image has a namespace of its own and leaves the macros as it found them, so the user's may come
// before it, after it, or in another file. What it includes has to come first.
#include <cassert>
#include <climits>
#include <cstdarg>
// NOLINTBEGIN(modernize-deprecated-headers)
#include <math.h>
#include <stdlib.h>
#include <string.h>
// NOLINTEND(modernize-deprecated-headers)
#ifdef __SSE2__
#include <emmintrin.h>
#endif

// clang-format off
#define AGD_STB_PRAGMA(text) _Pragma(#text)
#define AGD_STB_MACROS(act)                                                                                            \
  AGD_STB_PRAGMA(act("STBI_INCLUDE_STB_IMAGE_H")) AGD_STB_PRAGMA(act("STB_IMAGE_IMPLEMENTATION"))                      \
  AGD_STB_PRAGMA(act("STBIDEF")) AGD_STB_PRAGMA(act("STBI_ONLY_JPEG")) AGD_STB_PRAGMA(act("STBI_ONLY_BMP"))            \
  AGD_STB_PRAGMA(act("STBI_NO_JPEG")) AGD_STB_PRAGMA(act("STBI_NO_BMP")) AGD_STB_PRAGMA(act("STBI_NO_PNG"))            \
  AGD_STB_PRAGMA(act("STBI_NO_PSD")) AGD_STB_PRAGMA(act("STBI_NO_TGA")) AGD_STB_PRAGMA(act("STBI_NO_GIF"))             \
  AGD_STB_PRAGMA(act("STBI_NO_HDR")) AGD_STB_PRAGMA(act("STBI_NO_PIC")) AGD_STB_PRAGMA(act("STBI_NO_PNM"))             \
  AGD_STB_PRAGMA(act("STBI_NO_ZLIB")) AGD_STB_PRAGMA(act("STBI_NO_STDIO")) AGD_STB_PRAGMA(act("stbi__err"))
AGD_STB_MACROS(push_macro)
#undef STBI_INCLUDE_STB_IMAGE_H
#undef STB_IMAGE_IMPLEMENTATION
#undef STBIDEF
#undef stbi__err
#undef STBI_NO_JPEG
#undef STBI_NO_BMP
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBIDEF extern "C++" inline
namespace agd_stb { namespace {
#include <stb/stb_image.h>
} }
AGD_STB_MACROS(pop_macro)
#undef AGD_STB_MACROS
#undef AGD_STB_PRAGMA
// clang-format on

namespace agd::io {

/// stb_image reads zeros past the end of a file and reports success, so it gets a reader that notices.
struct StbReader {
  std::string_view rest;
  bool overran = false;

  static int read(void* self, char* to, int count) {
    auto& reader = *static_cast<StbReader*>(self);
    reader.overran = reader.overran || reader.rest.empty();
    const std::size_t copied = reader.rest.copy(to, count);
    reader.rest.remove_prefix(copied);
    return static_cast<int>(copied);
  }
  static void skip(void* self, int count) {
    auto& rest = static_cast<StbReader*>(self)->rest;
    rest.remove_prefix(std::min<std::size_t>(count, rest.size()));
  }
  static int at_end(void* self) { return static_cast<int>(static_cast<StbReader*>(self)->rest.empty()); }
};

inline Raster decode_jpeg_or_bmp(std::string_view bytes) {
  const agd_stb::stbi_io_callbacks callbacks{StbReader::read, StbReader::skip, StbReader::at_end};
  int width = 0, height = 0, channels = 0;
  StbReader header{bytes}, body{bytes};
  // A BMP whose rows run from the top has a negative height.
  if (agd_stb::stbi_info_from_callbacks(&callbacks, &header, &width, &height, &channels) != 0) {
    require_image_size(std::abs(Index{height}), width);
  }
  const std::unique_ptr<agd_stb::stbi_uc, void (*)(void*)> pixels(
      agd_stb::stbi_load_from_callbacks(&callbacks, &body, &width, &height, &channels, 3), agd_stb::stbi_image_free);
  require(!body.overran && (pixels || !body.rest.empty()), "the file is truncated or damaged");
  if (!pixels) fail("the image is damaged or of an unsupported kind (", agd_stb::stbi_failure_reason(), ")");
  Raster raster(height, width, 3, 255);
  std::copy_n(pixels.get(), raster.samples.size(), raster.samples.data());
  return raster;
}

}  // namespace agd::io
