#pragma once

// WebP, through libwebp. It is optional: define AGD_WEBP and link -lwebp, as the target agd::io does if it finds it.

#include <algorithm>
#include <memory>
#include <string_view>

#include "agd/io/raster.hpp"
#ifdef AGD_WEBP
#include <webp/decode.h>
#endif

namespace agd::io {

inline bool is_webp(std::string_view bytes) {
  return bytes.size() >= 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP";
}

inline Raster decode_webp([[maybe_unused]] std::string_view bytes) {
#ifdef AGD_WEBP
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  int width = 0, height = 0;
  require(WebPGetInfo(data, bytes.size(), &width, &height) != 0, "the WebP header is damaged");
  Raster raster(height, width, 3, 255);
  const std::unique_ptr<std::uint8_t, void (*)(void*)> pixels(WebPDecodeRGB(data, bytes.size(), &width, &height),
                                                              WebPFree);
  require(pixels != nullptr, "the WebP image is truncated, damaged or animated");
  std::copy_n(pixels.get(), raster.samples.size(), raster.samples.data());
  return raster;
#else
  fail("it is a WebP image, and this program was built without libwebp");
#endif
}

}  // namespace agd::io
