#pragma once

// Ray casting, as three functors over the pixels of [picture, y, x]. Each tile of a picture lists the surfaces that it
// may show, the nearest first.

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

  AGD_HOST_DEVICE Hit trace(const Ray& ray, int picture, int y, int x) const {
    const int rows = (height - 1) / tile_side + 1, columns = (width - 1) / tile_side + 1;
    const int* start = tile_starts + (Index{picture} * rows + y / tile_side) * columns + x / tile_side;
    Hit hit;
    for (int i = start[0]; i < start[1] && candidates[i].nearest < hit.depth; ++i) {
      hit.consider(surfaces[candidates[i].surface], candidates[i].surface, ray);
    }
    return hit;
  }

  /// The offset of a pixel, or of the nearest one inside the picture.
  AGD_HOST_DEVICE Index pixel(int picture, int y, int x) const {
    return (Index{picture} * height + std::clamp(y, 0, height - 1)) * width + std::clamp(x, 0, width - 1);
  }
};

struct FindSurface {
  World world;

  AGD_HOST_DEVICE void operator()(Hit& hit, float& disparity, int picture, int y, int x) const {
    const Lens& lens = world.cameras[picture].lens;
    hit = world.trace(lens.ray(float(x), float(y)), picture, y, x);
    disparity = lens.focal / hit.depth;
  }
};

/// Where surfaces meet, two more rays smooth the edge.
struct Expose {
  World world;
  const Hit* hits;

  AGD_HOST_DEVICE void operator()(Vec3& exposed, int picture, int y, int x) const {
    const Camera& camera = world.cameras[picture];
    const Hit middle = hits[world.pixel(picture, y, x)];
    const auto differs = [&](int dx, int dy) {
      return hits[world.pixel(picture, y + dy, x + dx)].surface != middle.surface;
    };
    Vec3 light, own;
    for (int sample = 0; sample < 3; ++sample) {
      const int side = sample == 2 ? -1 : sample;
      const bool at_edge = side != 0 && (differs(side, 0) || differs(0, side));
      const Ray ray = camera.lens.ray(float(x) + float(side) / 3, float(y) + float(side) / 4);
      const Hit hit = at_edge ? world.trace(ray, picture, y, x) : middle;
      const Vec3 seen = side != 0 && hit.surface == middle.surface
                            ? own
                            : camera.lighting.shade(world.surfaces[hit.surface], ray, hit.depth, 1 / camera.lens.focal);
      if (side == 0) own = seen;
      light = light + seen * (1.F / 3);
    }
    exposed = camera.sensor.expose(light, x, y);
  }
};

struct Develop {
  World world;
  const Vec3* exposed;

  AGD_HOST_DEVICE void operator()(Vec3& color, int picture, int y, int x) const {
    color = world.cameras[picture].sensor.develop(
        [&](int dx, int dy) { return exposed[world.pixel(picture, y + dy, x + dx)]; });
  }
};

}  // namespace agd::scene
