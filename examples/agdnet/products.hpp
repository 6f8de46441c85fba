#pragma once

// The kinds of file that `agdnet predict` can make of a pair.

#include <array>
#include <optional>
#include <string>

#include "agd/io/image.hpp"
#include "agd/stereo/colorize.hpp"
#include "agd/stereo/disparity_file.hpp"
#include "agd/stereo/geometry.hpp"
#include "agd/stereo/request.hpp"

namespace app {

enum Product { disparity_map, color_picture, confidence_map, right_map, depth_map, point_cloud, product_count };

/// One path for each product. Those that nobody asked for are empty.
using Outputs = std::array<std::string, product_count>;

/// The extension that a product always has, or null for the maps, which have a choice.
inline const char* fixed_extension(int product) {
  return product == color_picture ? ".png" : product == point_cloud ? ".ply" : nullptr;
}

inline void require_fitting_name(int product, const std::string& path) {
  const char* extension = fixed_extension(product);
  if (extension == nullptr) agd::stereo::disparity_encoder(path);
  if (extension != nullptr) agd::io::require_ending(path, extension);
}

/// KITTI's depth PNG has no value beyond 256 m, where a sky always lies.
inline agd::Tensor<float> within_png(const agd::Tensor<float>& depth) {
  const auto known = [](const auto& x) {
    return sum(map([](float z) { return agd::is_finite(z) ? 1.F : 0; }, x)).item();
  };
  agd::Tensor<float> kept = map([](float z) { return z > 256 ? agd::stereo::unknown : z; }, depth);
  agd::require(known(kept) >= 0.2F * known(depth),
               "a PNG holds depths up to 256, and most are beyond that; use .pfm, or a baseline in metres");
  return kept;
}

inline std::string encode_product(int product, const std::string& path, const agd::Tensor<float>& left,
                                  const agd::stereo::Estimate& estimate, const agd::stereo::Calibration& calibration) {
  using namespace agd;
  const bool png = io::extension(path) == ".png";
  switch (product) {
    case color_picture:
      return io::encode_picture(stereo::colorize(estimate.disparity));
    case point_cloud:
      return stereo::encode_cloud(stereo::points_of(estimate.disparity, calibration), left);
    case confidence_map:
      return png ? io::encode_picture(reshape(estimate.confidence, left.shape().with(2, 1)))
                 : stereo::disparity_encoder(path)(estimate.confidence);
    case depth_map: {
      const Tensor<float> depth = stereo::depth_of(estimate.disparity, calibration);
      return stereo::disparity_encoder(path)(png ? within_png(depth) : depth);
    }
    default:
      return stereo::disparity_encoder(path)(product == right_map ? estimate.right_disparity : estimate.disparity);
  }
}

}  // namespace app
