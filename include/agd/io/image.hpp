#pragma once

#include <algorithm>
#include <string>

#include "agd/core/tensor.hpp"
#include "agd/io/exif.hpp"
#include "agd/io/netpbm.hpp"
#include "agd/io/png.hpp"
#include "agd/io/stb.hpp"
#include "agd/io/webp.hpp"

namespace agd::io {

/// Which files of a folder count as images. Hidden ones do not.
inline bool is_image_name(const Path& path) {
  constexpr std::array endings{".png", ".jpg", ".jpeg", ".webp", ".bmp", ".pnm", ".ppm", ".pgm", ".pbm"};
  return std::ranges::count(endings, extension(path)) > 0 && !path.filename().string().starts_with('.');
}

/// Tells the format from the content, whatever the file is called.
inline Raster decode_image(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG")) return decode_png(bytes);
  if (bytes.starts_with("\xff\xd8")) return turned_upright(decode_jpeg_or_bmp(bytes), jpeg_orientation(bytes));
  if (bytes.starts_with("BM")) return decode_jpeg_or_bmp(bytes);
  if (is_webp(bytes)) return decode_webp(bytes);
  require(is_pnm(bytes), "it is not a PNG, JPEG, WebP, BMP or PNM image");
  return decode_pnm(bytes);
}

/// RGB from 0 to 1, as [H, W, 3]. Grey is repeated and alpha dropped.
template <class T = float>
Tensor<T> read_image(const Path& path) {
  const Raster raster = decode_file(path, decode_image);
  auto rgb = Tensor<T>::empty({raster.height, raster.width, 3});
  // Not `for_each`: a loader's thread must not take the pool from the training step.
  const auto scale = [white = static_cast<T>(raster.white)](T& to, T sample) { to = sample / white; };
  if (raster.channels == 3) {
    loops::dense_row(rgb.count(), scale, rgb.data(), raster.samples.data());
  } else {
    for (Index i = 0, count = rgb.count(); i < count; ++i) scale(rgb.data()[i], raster.samples[i / 3]);
  }
  return rgb;
}

#ifdef AGD_PRECOMPILED
extern template Tensor<float> read_image(const Path&);
#endif

/// [H, W, 3] or [H, W, 1] values from 0 to 1, in 8 bits.
inline Raster to_raster(const Tensor<float>& image) {
  require(image.rank() == 3 && (image.size(2) == 1 || image.size(2) == 3),
          "encode_picture: the image must be [H, W, 3] or [H, W, 1], not ", image.shape());
  Raster raster(image.size(0), image.size(1), image.size(2), 255);
  const auto quantize = [](std::uint16_t& to, float value) {
    to = value > 0 ? std::lrint(std::min(value, 1.F) * 255) : 0;
  };
  for_each(Cpu{}, quantize, View<std::uint16_t>{raster.samples.data(), image.shape()}, image.view());
  return raster;
}

/// The same as a PNG.
inline std::string encode_picture(const Tensor<float>& image) { return encode_png(to_raster(image)); }

}  // namespace agd::io
