#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "agd/core/float_bits.hpp"
#include "agd/io/netpbm.hpp"
#include "agd/io/npy.hpp"
#include "agd/io/png.hpp"
#include "agd/stereo/pair.hpp"

namespace agd::stereo {

/// KITTI's PNG: 256 times the disparity in 16 bits, where 0 means unknown. What does not fit is refused, not clipped.
inline std::string encode_kitti(const Tensor<float>& disparity) {
  require(disparity.rank() == 2, "encode_kitti: the map must be [H, W], not ", disparity.shape());
  io::Raster raster(disparity.size(0), disparity.size(1), 1, 65535);
  const auto quantize = [](std::uint16_t& sample, float d) {
    if (!is_finite(d)) return;
    require(d >= 0 && d <= 256, "a KITTI PNG holds disparities from 0 to 256, not ", d, "; use .pfm or .npy");
    sample = std::clamp(std::lround(d * 256), 1L, 65535L);
  };
  for_each(Cpu{}, quantize, View<std::uint16_t>{raster.samples.data(), disparity.shape()}, disparity.view());
  return io::encode_png(raster);
}

inline Tensor<float> decode_kitti(std::string_view bytes) {
  const io::Raster raster = io::decode_png(bytes);
  require(
      raster.white == 65535,
      "it is an 8-bit PNG, whose scale is not known; a disparity PNG has 16 bits and holds 256 times the disparity");
  require(raster.channels == 1, "it is a colour PNG; a disparity PNG has one channel of 16 bits");
  auto disparity = Tensor<float>::empty({raster.height, raster.width});
  std::transform(raster.samples.begin(), raster.samples.end(), disparity.data(),
                 [](float sample) { return sample > 0 ? sample / 256 : unknown; });
  return disparity;
}

/// The encoder that a file's extension asks for.
inline auto disparity_encoder(const io::Path& path) {
  const std::string kind = io::extension(path);
  require(kind == ".pfm" || kind == ".png" || kind == ".npy", "cannot write ", path.string(),
          ": a disparity map's name must end in .pfm, .png or .npy");
  return kind == ".pfm" ? io::encode_pfm : kind == ".png" ? encode_kitti : io::encode_npy;
}

inline void write_disparity(const io::Path& path, const Tensor<float>& disparity) {
  io::write_file(path, disparity_encoder(path)(disparity));
}

/// A PFM or a KITTI PNG as [H, W]. Unknown pixels are not finite.
inline Tensor<float> read_disparity(const io::Path& path) {
  return io::decode_file(path, [](std::string_view bytes) {
    if (bytes.starts_with("\x89PNG")) return decode_kitti(bytes);
    require(bytes.starts_with("Pf"), "it is not a PFM file with one channel or a PNG of 16 bits");
    return io::decode_pfm(bytes);
  });
}

}  // namespace agd::stereo
