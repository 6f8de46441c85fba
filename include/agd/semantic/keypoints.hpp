#pragma once

// From keypoints to a flow's truth and back. A flow is [2, grid, grid], in cells, and leads from the target to the
// source. Unless a comment says otherwise, points are in the frame: the image stretched to 256 × 256.

#include <algorithm>
#include <cmath>
#include <vector>

#include "agd/io/resize.hpp"

namespace agd::semantic {

inline constexpr Index frame_side = 256;

struct Point {
  double x = 0, y = 0;

  Point operator+(Point other) const { return {x + other.x, y + other.y}; }
  Point operator-(Point other) const { return {x - other.x, y - other.y}; }
  Point operator*(Point other) const { return {x * other.x, y * other.y}; }
  Point operator*(double factor) const { return {x * factor, y * factor}; }
  Point operator/(Point other) const { return {x / other.x, y / other.y}; }
  bool operator==(const Point&) const = default;

  Point clamped(Point low, Point high) const { return {std::clamp(x, low.x, high.x), std::clamp(y, low.y, high.y)}; }
  /// The frame's pixel that it lies in, or the nearest one.
  Point pixel() const { return Point{std::trunc(x), std::trunc(y)}.clamped({}, {frame_side - 1, frame_side - 1}); }
};

inline constexpr Point frame_size{frame_side, frame_side};

/// The width and the height of an [H, W, 3] image.
inline Point size_of(const Tensor<float>& image) { return {double(image.size(1)), double(image.size(0))}; }

struct Box {
  Point low, high;

  /// There must be a point.
  static Box around(const std::vector<Point>& points) {
    Box box{points.at(0), points.at(0)};
    for (const Point p : points) {
      box = {{std::min(box.low.x, p.x), std::min(box.low.y, p.y)},
             {std::max(box.high.x, p.x), std::max(box.high.y, p.y)}};
    }
    return box;
  }
};

/// The truth for training, by the official code's rule. A cell within 17 pixels of target points leads from their mean
/// to the last one's source point. Other cells have (0, 0), which means unknown.
inline Tensor<float> flow_from_keypoints(const std::vector<Point>& target, const std::vector<Point>& source,
                                         Index grid = 16) {
  constexpr double reach = 17;
  const double stride = double(frame_side) / double(grid);
  auto flow = Tensor<float>::empty({2, grid, grid});
  for (const auto [row, column] : indices<2>({grid, grid})) {
    const Point centre = Point{double(column) + 0.5, double(row) + 0.5} * stride;
    Point sum, last;
    double count = 0;
    for (std::size_t i = 0; i < target.size(); ++i) {
      if (std::max(std::abs(target[i].x - centre.x), std::abs(target[i].y - centre.y)) > reach) continue;
      sum = sum + target[i];
      last = source.at(i);
      count += 1;
    }
    const Point offset = count > 0 ? (last - sum / Point{count, count}) * (1 / stride) : Point{};
    flow(0, row, column) = float(offset.x);
    flow(1, row, column) = float(offset.y);
  }
  return flow;
}

/// The flow at a point of the target, in pixels. It is interpolated as if it were enlarged to the frame.
inline Point offset_at(const Tensor<float>& flow, Point target) {
  const double stride = double(frame_side) / double(flow.size(1));
  const auto tap = [&](double pixel) { return io::Axis::tap((pixel + 0.5) / stride - 0.5, flow.size(1)); };
  const auto along = [&](Index axis) {
    return stride * io::bilinear(tap(target.y), tap(target.x), [&](Index y, Index x) { return flow(axis, y, x); });
  };
  return {along(0), along(1)};
}

/// Where a point of the target lies in the source, both in their images' own pixels.
inline Point carry(const Tensor<float>& flow, Point target, Point target_size, Point source_size) {
  const Point framed = target * frame_size / target_size;
  return (framed + offset_at(flow, framed)) * source_size / frame_size;
}

}  // namespace agd::semantic
