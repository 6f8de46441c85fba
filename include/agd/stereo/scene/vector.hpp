#pragma once

#include <algorithm>
#include <cmath>

#include "agd/core/device.hpp"

namespace agd::scene {

/// A point, a direction or a colour. In space, x points right, y down and z ahead.
struct Vec3 {
  float x = 0, y = 0, z = 0;

  AGD_HOST_DEVICE Vec3 operator+(Vec3 b) const { return {x + b.x, y + b.y, z + b.z}; }
  AGD_HOST_DEVICE Vec3 operator-(Vec3 b) const { return {x - b.x, y - b.y, z - b.z}; }
  AGD_HOST_DEVICE Vec3 operator*(Vec3 b) const { return {x * b.x, y * b.y, z * b.z}; }
  AGD_HOST_DEVICE Vec3 operator*(float s) const { return {x * s, y * s, z * s}; }
};

AGD_HOST_DEVICE inline Vec3 all(float value) { return {value, value, value}; }
AGD_HOST_DEVICE inline float dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
AGD_HOST_DEVICE inline Vec3 unit(Vec3 a) { return a * (1 / std::sqrt(dot(a, a))); }
AGD_HOST_DEVICE inline Vec3 mix(Vec3 a, Vec3 b, float share) { return a + (b - a) * share; }
AGD_HOST_DEVICE inline float saturate(float x) { return std::min(std::max(x, 0.F), 1.F); }

/// Three axes at right angles.
struct Axes {
  Vec3 x{1, 0, 0}, y{0, 1, 0}, z{0, 0, 1};

  AGD_HOST_DEVICE Vec3 measure(Vec3 v) const { return {dot(x, v), dot(y, v), dot(z, v)}; }
  AGD_HOST_DEVICE Vec3 combine(Vec3 v) const { return x * v.x + y * v.y + z * v.z; }

  Axes scaled(Vec3 s) const { return {x * s.x, y * s.y, z * s.z}; }
  Axes cycled() const { return {y, z, x}; }

  // Turned about z, x and y.
  Axes rolled(float angle) const {
    const float cosine = std::cos(angle), sine = std::sin(angle);
    return {x * cosine + y * sine, y * cosine - x * sine, z};
  }
  Axes pitched(float angle) const { return cycled().rolled(angle).cycled().cycled(); }
  Axes yawed(float angle) const { return cycled().cycled().rolled(angle).cycled(); }
};

}  // namespace agd::scene
