#pragma once

// JPEG and BMP, through stb_image.

#include <memory>
#include <string_view>

#include "agd/io/raster.hpp"

// Our copy of stb_image is private to each file, so it cannot clash with the user's at link time. A file that has
// included stb_image already keeps its own.
#ifndef STBI_INCLUDE_STB_IMAGE_H
#define STB_IMAGE_STATIC
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_BMP
#include <stb/stb_image.h>
#undef STBI_ONLY_BMP
#undef STBI_ONLY_JPEG
#undef STB_IMAGE_IMPLEMENTATION
#undef STB_IMAGE_STATIC
#endif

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
  const stbi_io_callbacks callbacks{StbReader::read, StbReader::skip, StbReader::at_end};
  int width = 0, height = 0, channels = 0;
  StbReader header{bytes}, body{bytes};
  // A BMP whose rows run from the top has a negative height.
  if (stbi_info_from_callbacks(&callbacks, &header, &width, &height, &channels) != 0) {
    require_image_size(std::abs(Index{height}), width);
  }
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_callbacks(&callbacks, &body, &width, &height, &channels, 3), stbi_image_free);
  require(!body.overran && (pixels || !body.rest.empty()), "the file is truncated or damaged");
  if (!pixels) fail("the image is damaged or of an unsupported kind (", stbi_failure_reason(), ")");
  Raster raster(height, width, 3, 255);
  std::copy_n(pixels.get(), raster.samples.size(), raster.samples.data());
  return raster;
}

}  // namespace agd::io
