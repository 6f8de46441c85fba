#pragma once

// Arranging a scene: a sky, often a ground and walls, and things of all sizes that stand or float in front of them.

#include <vector>

#include "agd/core/indices.hpp"
#include "agd/stereo/scene/camera.hpp"

namespace agd::scene {

class Stage {
 public:
  /// A surface, and the half axes of a box around it.
  struct Placed {
    Surface surface;
    Axes extent;
  };
  std::vector<Placed> surfaces;  ///< The first is the sky, which every ray meets.
  std::array<Camera, 2> cameras;

  /// Disparities lie mostly below `range`.
  Stage(Random random, float height, float width, float range) : dice_{random}, height_(height), width_(width) {
    near_ = range * (dice_.chance(0.75) ? dice_.uniform(0.25, 0.97) : dice_.scale(0.05, 0.3));
    far_ = 0.3F + 0.75F * near_ * std::pow(dice_.uniform(), 2.F);
    const float focal = std::max(dice_.scale(350, 1100), 0.7F * std::max(height, width));
    lens_ = {focal, width / 2 + focal * dice_.uniform(-0.5, 0.5), height / 2 + focal * dice_.uniform(-0.15, 0.15)};
    cameras = random_rig(dice_, lens_, {width, height}, 2 / (near_ + far_));
    plainness_ = dice_.uniform(0.05, 0.55);

    add(Surface::plane, point_at(0, 0, sky_disparity), {}, all(1.F), sky_material(dice_));
    add_room();
    const float crowd = dice_.scale(10, 70) * (0.15F + height * width / 100'000);
    for (int things = 1 + int(crowd); things > 0; --things) add_thing();
    const float exposure = (dice_.chance(0.2) ? dice_.scale(0.08, 0.3) : dice_.uniform(0.32, 0.68)) / brightness();
    for (Camera& camera : cameras) camera.sensor.gain = camera.sensor.gain * exposure;
  }

 private:
  static constexpr float sky_disparity = 0.1F;

  Vec3 point_at(float x, float y, float disparity) const {
    return lens_.ray(x, y).direction * (lens_.focal / disparity);
  }

  void add(Surface::Form form, Vec3 centre, const Axes& axes, Vec3 size, const Material& material,
           const Outline& outline = {}) {
    const float scale = lens_.focal / std::max(centre.z, 1.F);
    const Axes flat = form <= Surface::sheet ? axes : Axes{};  // Round things are painted from the front.
    const Axes paint = flat.rolled(dice_.chance(0.7) ? float(dice_.integer(0, 1)) * 1.5708F : dice_.angle());
    const float streak = dice_.chance(0.2) ? dice_.scale(1.5, 12) : 1;
    const Axes inverse = axes.scaled({1 / size.x, 1 / size.y, 1 / size.z});
    surfaces.push_back({{form, centre, inverse, outline, paint.x * (scale / streak), paint.y * scale, scale, material},
                        axes.scaled({size.x, size.y, form <= Surface::sheet ? 0 : size.z})});
  }

  /// Things often share their paint, so that an edge in depth need not show as one in colour.
  Material pick_material() {
    if (dice_.chance(0.06)) return ribbed_material(dice_);
    const int last = int(surfaces.size()) - 1;
    return last > 0 && dice_.chance(0.15) ? surfaces[dice_.integer(1, last)].surface.material
                                          : random_material(dice_, plainness_);
  }

  void add_room() {
    const bool grounded = dice_.chance(0.72);
    const float horizon = height_ * (dice_.chance(0.6) ? dice_.uniform(-0.2, 0.65) : dice_.uniform(-2.5, 0));
    const Axes level = Axes{}.pitched(std::atan((horizon - lens_.centre_y) / -lens_.focal));
    const Axes tilted = level.rolled(dice_.normal(0, dice_.chance(0.2) ? 0.2 : 0.025));
    room_ = tilted.yawed(dice_.chance(0.4) ? dice_.normal(0, 0.08) : dice_.uniform(-0.8, 0.8));
    const auto add_wall = [&](Vec3 point, const Axes& axes) {
      add(Surface::plane, point, axes, all(1.F), pick_material());
    };
    const auto near = [&](double least) { return far_ + (near_ - far_) * dice_.uniform(least, 1); };
    if (grounded) {
      const float nearest = std::min(near(0.5), 0.5F * (height_ - horizon));
      const Vec3 foot = point_at(width_ / 2, height_, nearest);
      ground_ = dot(foot, room_.y);
      add_wall(foot * 1.5F - room_.y * (0.5F * ground_), room_.cycled().cycled());
    }
    if (dice_.chance(0.75)) add_wall(point_at(width_ / 2, height_ / 2, far_), room_);
    if (surfaces.size() > 1 && dice_.chance(0.25)) surfaces.back().surface.material = random_material(dice_, 1);
    for (const float x : std::array{0.F, width_}) {
      const Vec3 point = point_at(x, height_ / 2, near(0.2));
      const float inward = dot(point, room_.x) * (x == 0 ? -1.F : 1);
      if (dice_.chance(0.3) && inward > 3) add_wall(point, room_.cycled());
    }
    const Vec3 top = point_at(width_ / 2, 0, near(0));
    if (dice_.chance(0.12) && dot(top, room_.y) < -2) add_wall(top, room_.cycled().cycled());
    walls_ = surfaces.size();
  }

  /// The nearest of the first `count` surfaces.
  Hit<float> trace(const Ray<float>& ray, std::size_t count) const {
    Hit<float> hit;
    for (std::size_t i = 0; i < count; ++i) hit.consider(surfaces[i].surface, float(i), ray);
    return hit;
  }

  /// What a camera's light meter would read.
  float brightness() const {
    float sum = 0;
    for (const auto [row, column] : indices<2>({4, 5})) {
      const Ray<float> ray = lens_.ray(width_ * (float(column) + 0.5F) / 5, height_ * (float(row) + 0.5F) / 4);
      const Hit<float> hit = trace(ray, surfaces.size());
      sum += cameras[0].lighting.shade(surfaces[int(hit.surface)].surface, ray, hit.depth, 1 / lens_.focal).y;
    }
    return 0.05F + sum / 22;
  }

  void add_thing() {
    const float x = dice_.uniform(-0.05, 1.1) * width_, y = dice_.uniform(-0.05, 1.05) * height_;
    const float behind = lens_.focal / trace(lens_.ray(x, y), walls_).depth, pixels = dice_.scale(6, 130);
    const bool stands = dice_.chance(0.45);  // On the ground, or against a wall.
    const float ahead = stands ? 0 : std::pow(dice_.uniform(), 2.F);
    const float disparity =
        std::max(behind + std::max(0.9F * near_ - behind, 0.F) * ahead, dice_.uniform(0.3, 1) * far_);
    if (disparity > near_) return;
    const float size = pixels / disparity;
    Vec3 centre = point_at(x, y, disparity);
    if (stands && ground_ > 0 && dot(centre, room_.y) > 0.99F * ground_) centre = centre - room_.y * (0.6F * size);
    if (stands && dice_.chance(0.2)) return add_vehicle(centre, size, pixels);
    const bool upright = stands || dice_.chance(0.4);
    const Axes axes = !upright ? dice_.orientation() : dice_.chance(0.6) ? room_ : room_.yawed(dice_.angle());

    const float kind = dice_.uniform();
    if (kind < 0.1) return add_bush(centre, size, pixels);
    Material material = dice_.chance(stands ? 0.25 : 0.04) ? glazed_material(dice_, pixels) : pick_material();
    if (kind < 0.14) return add_fence(centre, axes, 1.5F * size, 1.5F * pixels, material);
    for (int parts = dice_.chance(0.5) ? 1 : dice_.integer(2, 6); parts > 0; --parts) {
      Vec3 shape{dice_.scale(0.3, 1.2), dice_.scale(0.3, 1.2), dice_.scale(0.2, 1)};
      Axes own = axes;
      if (kind < 0.28 || dice_.chance(0.12)) {  // A pole, a leg or a rail.
        const float radius = dice_.scale(0.7, 7) / pixels;
        shape = {radius, dice_.uniform(1, 3), radius};
        if (dice_.chance(0.25)) own = axes.rolled(upright ? 1.5708F : dice_.angle());
      }
      add_part(centre, own, shape * size, material);
      centre = centre + axes.combine(dice_.within(0.7) * size);
      if (dice_.chance(0.35)) material = pick_material();
    }
  }

  void add_part(Vec3 centre, const Axes& axes, Vec3 size, const Material& material) {
    const float kind = dice_.uniform();
    if (kind < 0.42) return add_box(centre, axes, size, material);
    if (kind < 0.62) return add(Surface::ball, centre, axes, size, material);
    if (kind < 0.8) return add(Surface::tube, centre, axes, size, material);
    const Outline outline{Outline::blob, dice_.scale(0.7, 5), 1, dice_.seed()};
    add(kind < 0.9 ? Surface::sheet : Surface::ball, centre, axes, size * 1.3F, material, outline);
  }

  /// A lacquered body, and on it a cabin with windows.
  void add_vehicle(Vec3 centre, float size, float pixels) {
    const Axes axes = room_.yawed(dice_.chance(0.6) ? dice_.normal(0, 0.1) : dice_.angle());
    const Material lacquer = glazed_material(dice_, pixels);
    const Vec3 body = Vec3{dice_.uniform(0.7, 1.1), dice_.uniform(0.25, 0.45), dice_.uniform(0.8, 2.2)} * size;
    const Vec3 cabin = body * Vec3{dice_.uniform(0.75, 1), dice_.uniform(0.5, 0.9), dice_.uniform(0.4, 1)};
    add_box(centre, axes, body, lacquer);
    const Outline windows{Outline::windows, dice_.chance(0.5) ? 0.5F : 1, dice_.uniform(0.6, 0.88)};
    add_box(centre - axes.y * (body.y + cabin.y), axes, cabin, lacquer, dice_.chance(0.6) ? windows : Outline{});
  }

  void add_box(Vec3 centre, Axes axes, Vec3 size, const Material& material, const Outline& outline = {}) {
    for (int face = 0; face < 3; ++face, axes = axes.cycled(), size = {size.y, size.z, size.x}) {
      for (const float side : std::array{-1.F, 1.F}) {
        const Vec3 outward = axes.z * side, middle = centre + outward * size.z;
        const bool seen = dot(outward, middle) < std::max(outward.x, 0.F);
        if (seen) add(Surface::sheet, middle, axes, size, dice_.chance(0.1) ? pick_material() : material, outline);
      }
    }
  }

  void add_fence(Vec3 centre, const Axes& axes, float size, float pixels, const Material& material) {
    const float spacing = dice_.scale(10, 60);
    const Outline outline{Outline::bars, pixels / spacing, dice_.uniform(2 / spacing, 0.5), dice_.seed()};
    add(Surface::sheet, centre, axes, all(size), material, outline);
  }

  void add_bush(Vec3 centre, float size, float pixels) {
    Material material = dice_.chance(0.75) ? foliage_material(dice_) : pick_material();
    const float fineness = pixels / dice_.scale(12, 60);
    for (int clumps = dice_.integer(1, 5); clumps > 0; --clumps, material.base = material.base * 0.9F) {
      const Vec3 place = centre + dice_.within(0.6) * size, shape = dice_.tint(0.4) * size;
      add(Surface::ball, place, {}, shape, material,
          {Outline::foliage, fineness, dice_.uniform(0.1, 1.2), dice_.seed()});
    }
  }

  Dice dice_;
  float height_, width_, near_, far_, plainness_;
  Lens lens_;
  Axes room_;
  float ground_ = 0;  ///< How far below the cameras it is, or 0 if there is none.
  std::size_t walls_ = 0;
};

}  // namespace agd::scene
