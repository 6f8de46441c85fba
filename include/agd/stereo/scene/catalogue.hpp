#pragma once

// Scenes as flat arrays. Each tile of a picture lists the surfaces that it may show, the nearest first.

#include <algorithm>
#include <vector>

#include "agd/stereo/scene/stage.hpp"

namespace agd::scene {

inline constexpr int tile_side = 16;

struct Candidate {
  float nearest;
  int surface;
};

/// The pixels in which a lens may see a surface, and the least depth there.
struct Bounds {
  float left = -FLT_MAX, right = FLT_MAX, top = -FLT_MAX, bottom = FLT_MAX, nearest = 0;

  static Bounds of(const Stage::Placed& placed, const Lens& lens) {
    if (placed.surface.form == Surface::plane) return {};
    constexpr float margin = 3;  // For the rays off a pixel's centre, and the lens's droop.
    Bounds b{FLT_MAX, -FLT_MAX, FLT_MAX, -FLT_MAX, FLT_MAX};
    for (int corner = 0; corner < 8; ++corner) {
      const auto side = [corner](int bit) { return (corner >> bit & 1) != 0 ? 1.002F : -1.002F; };
      const Vec3 p = placed.surface.centre + placed.extent.combine({side(0), side(1), side(2)});
      if (p.z <= 0) return {};
      const float x = lens.centre_x + lens.focal * (p.x - lens.position) / p.z,
                  y = lens.centre_y + lens.focal * p.y / p.z;
      b = {std::min(b.left, x - 1), std::max(b.right, x + 1), std::min(b.top, y - margin),
           std::max(b.bottom, y + margin), std::min(b.nearest, p.z)};
    }
    return b;
  }
};

/// The arrays that the functors read, for any number of pictures.
struct Catalogue {
  std::vector<Surface> surfaces;
  std::vector<Camera> cameras;
  std::vector<Candidate> candidates;
  std::vector<int> tile_starts{0};

  void add(const Stage& stage, Index height, Index width) {
    require(surfaces.size() + stage.surfaces.size() < 1 << FLT_MANT_DIG, "render_scenes: too many pixels at once");
    for (const Camera& camera : stage.cameras) {
      std::vector<std::pair<Bounds, int>> sorted;
      sorted.reserve(stage.surfaces.size());
      for (const Stage::Placed& placed : stage.surfaces) {
        sorted.emplace_back(Bounds::of(placed, camera.lens), int(surfaces.size() + sorted.size()));
      }
      std::ranges::stable_sort(sorted, {}, [](const auto& entry) { return entry.first.nearest; });
      for (Index y = 0; y < height; y += tile_side) add_row_of_tiles(sorted, float(y), width);
      cameras.push_back(camera);
    }
    for (const Stage::Placed& placed : stage.surfaces) surfaces.push_back(placed.surface);
  }

 private:
  void add_row_of_tiles(std::vector<std::pair<Bounds, int>> row, float y, Index width) {
    std::erase_if(row, [y](const auto& entry) { return entry.first.bottom < y || entry.first.top > y + tile_side; });
    for (Index x = 0; x < width; x += tile_side) {
      for (const auto& [bounds, surface] : row) {
        if (bounds.right >= float(x) && bounds.left <= float(x + tile_side))
          candidates.push_back({bounds.nearest, surface});
      }
      require(candidates.size() < INT32_MAX, "render_scenes: too many pixels at once");
      tile_starts.push_back(int(candidates.size()));
    }
  }
};

/// A catalogue on the device.
struct World {
  const Surface* surfaces;
  const Camera* cameras;
  const Candidate* candidates;
  const int* tile_starts;
  int height, width;

  /// For rays within the tile of this pixel.
  template <class Real>
  AGD_HOST_DEVICE Hit<Real> trace(const Ray<Real>& ray, int picture, int y, int x) const {
    const int rows = (height - 1) / tile_side + 1, columns = (width - 1) / tile_side + 1;
    const int* start = tile_starts + (Index{picture} * rows + y / tile_side) * columns + x / tile_side;
    Hit<Real> hit;
    for (int i = start[0]; i < start[1] && any(candidates[i].nearest < hit.depth); ++i) {
      hit.consider(surfaces[candidates[i].surface], float(candidates[i].surface), ray);
    }
    return hit;
  }
};

}  // namespace agd::scene
