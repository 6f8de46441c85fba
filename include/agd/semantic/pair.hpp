#pragma once

// Two images, and the points that match between them. Reading uses the calling thread alone.

#include <optional>
#include <string>
#include <vector>

#include "agd/core/float_bits.hpp"
#include "agd/io/image.hpp"
#include "agd/semantic/keypoints.hpp"

namespace agd::semantic {

/// One side of a pair. Coordinates are the image's own pixels.
struct Annotated {
  std::string path;
  std::vector<Point> points{};
  std::optional<Box> box{};  ///< Around the object.

  Box box_or_points() const { return box ? *box : Box::around(points); }
};

/// Annotations say so with NaN, or pad their lists with (−1, −1).
inline bool is_absent(Point p) { return !is_finite(p.x) || !is_finite(p.y) || p == Point{-1, -1}; }

struct PairFiles {
  std::string name, category;
  Annotated source, target;
  bool mirrored = false;   ///< Whether training sees both images in a mirror.
  bool published = false;  ///< Benchmarks have points beyond their images' edges, and count them.

  /// Keeps the match unless one of its ends is absent.
  void add(Point in_source, Point in_target) {
    if (is_absent(in_source) || is_absent(in_target)) return;
    source.points.push_back(in_source);
    target.points.push_back(in_target);
  }

  /// An image that comes without points is paired with random warps of itself.
  bool is_unlabelled() const { return source.points.empty(); }
};

/// Allows a pixel, for annotations that count from 1.
inline void require_inside(Point p, Point size, const std::string& path) {
  require(p == p.clamped({-1, -1}, size + Point{1, 1}), "the point (", p.x, ", ", p.y, ") lies outside ", path,
          ", which is ", size.x, " wide and ", size.y, " high");
}

struct Images {
  Tensor<float> source, target;  ///< RGB from 0 to 1, [H, W, 3].
};

inline Images read_images(const PairFiles& pair) {
  const auto read = [&](const Annotated& side) {
    Tensor<float> image = io::read_image(side.path);
    for (const Point p : pair.published ? std::vector<Point>{} : side.points)
      require_inside(p, size_of(image), side.path);
    return image;
  };
  return {read(pair.source), read(pair.target)};
}

}  // namespace agd::semantic
