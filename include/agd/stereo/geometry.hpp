#pragma once

// From disparity to depth and to points. This header needs Eigen.

#include <Eigen/Geometry>
#include <string>

#include "agd/core/indices.hpp"
#include "agd/stereo/calibration.hpp"
#include "agd/stereo/pair.hpp"

namespace agd::stereo {

/// The point that each pixel shows, [H, W, 3], with x right, y down and z ahead of the left camera. Where a disparity
/// has no depth, the point is `unknown`.
inline Tensor<float> points_of(const Tensor<float>& disparity, const Calibration& calibration) {
  require(disparity.rank() == 2, "points_of: the map must be [H, W], not ", disparity.shape());
  const Calibration c = calibration.resized(disparity.size(0), disparity.size(1));
  c.check();
  const double aspect = c.focal_x / c.focal_y;
  const Eigen::Matrix4d reprojection{{1, 0, 0, -c.centre_x},
                                     {0, aspect, 0, -c.centre_y * aspect},
                                     {0, 0, 0, c.focal_x},
                                     {0, 0, 1 / c.baseline, c.offset / c.baseline}};
  auto points = Tensor<float>::full({disparity.size(0), disparity.size(1), 3}, unknown);
  for (const auto [y, x] : indices<2>(disparity.shape())) {
    const double d = disparity(y, x);
    if (!is_finite(d) || d + c.offset <= 1e-6) continue;
    const Eigen::Vector4d pixel(static_cast<double>(x), static_cast<double>(y), d, 1);
    Eigen::Vector3f::Map(&points(y, x)) = (reprojection * pixel).hnormalized().cast<float>();
  }
  return points;
}

/// Their z, [H, W].
inline Tensor<float> depth_of(const Tensor<float>& disparity, const Calibration& calibration) {
  const Tensor<float> points = points_of(disparity, calibration);
  return points.viewed(points.view().permute({2, 0, 1})[2]).clone();
}

/// A binary PLY file of the known points, coloured by an image of the same shape.
inline std::string encode_cloud(const Tensor<float>& points, const Tensor<float>& image) {
  require(points.rank() == 3 && points.size(2) == 3 && image.shape() == points.shape(), "encode_cloud: the points ",
          points.shape(), " and the image ", image.shape(), " must both be [H, W, 3]");
  std::string vertices;
  for (const auto [y, x] : indices<2>(points.shape())) {
    if (!is_finite(points(y, x, 2))) continue;
    for (int c = 0; c < 3; ++c) io::append_bytes(vertices, &points(y, x, c), 1);
    for (int c = 0; c < 3; ++c) vertices += static_cast<char>(std::lrint(255 * std::clamp(image(y, x, c), 0.F, 1.F)));
  }
  return join("ply\nformat binary_little_endian 1.0\nelement vertex ", std::to_string(vertices.size() / 15),
              "\nproperty float x\nproperty float y\nproperty float z\n",
              "property uchar red\nproperty uchar green\nproperty uchar blue\nend_header\n") +
         vertices;
}

}  // namespace agd::stereo
