#pragma once

// A picture of a match: the source, the target, and the source warped to the target's shape.

#include <array>
#include <vector>

#include "agd/io/resize.hpp"
#include "agd/ops/layout.hpp"
#include "agd/semantic/pair.hpp"

namespace agd::semantic {

using Color = std::array<float, 3>;

/// A line from a point of the target to where the flow takes it.
struct Mark {
  Point target;
  Color color;
};

/// Gives each point a colour by its place.
inline std::vector<Mark> marks_at(const std::vector<Point>& points, Point target_size) {
  std::vector<Mark> marks;
  for (const Point point : points) {
    const Point p = point / target_size;
    if (!is_absent(point)) marks.push_back({point, {float(p.x), float(1 - p.y), float(1 - p.x)}});
  }
  return marks;
}

/// Round spots of paint along a line, with soft edges.
inline void draw_line(const Tensor<float>& picture, Point from, Point to, double radius, const Color& color) {
  const Index steps = Index(std::hypot(to.x - from.x, to.y - from.y)) + 1, reach = Index(radius) + 1;
  for (const auto [step, dy, dx] : indices<3>({steps, 2 * reach + 1, 2 * reach + 1})) {
    const Point centre = from + (to - from) * (double(step) / double(steps));
    const Index x = Index(centre.x) + dx - reach, y = Index(centre.y) + dy - reach;
    if (x < 0 || y < 0 || x >= picture.size(1) || y >= picture.size(0)) continue;
    const double cover = std::clamp(radius + 0.5 - std::hypot(double(x) - centre.x, double(y) - centre.y), 0.0, 1.0);
    for (int c = 0; c < 3; ++c) picture(y, x, c) += float(cover) * (color[c] - picture(y, x, c));
  }
}

inline Tensor<float> draw_matches(const Images& images, const Tensor<float>& flow, const std::vector<Mark>& marks,
                                  Index height = 384) {
  const auto fitted = [height](const Tensor<float>& image) {
    return io::resize_antialiased(image, height,
                                  std::clamp(height * image.size(1) / image.size(0), height / 4, 3 * height));
  };
  const Tensor<float> source = fitted(images.source), target = fitted(images.target);
  const auto match_of = [&](Point p) { return carry(flow, p, size_of(target), size_of(source)); };
  const Tensor<float> warped = io::remap(source, height, target.size(1), [&](Index y, Index x) {
    const Point p = match_of({double(x), double(y)});
    return std::array{p.x, p.y};
  });
  Tensor<float> picture = concat({source, target, warped}, 1);
  for (const Mark& mark : marks) {
    const Point start = mark.target * size_of(target) / size_of(images.target);
    const std::array ends{start.clamped({}, size_of(target)) + Point{size_of(source).x, 0},
                          match_of(start).clamped({}, size_of(source))};
    draw_line(picture, ends[0], ends[1], 0.5, mark.color);
    for (const Point end : ends) draw_line(picture, end, end, 4, mark.color);
  }
  return picture;
}

}  // namespace agd::semantic
