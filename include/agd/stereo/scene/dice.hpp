#pragma once

#include <numbers>

#include "agd/core/random.hpp"
#include "agd/stereo/scene/vector.hpp"

namespace agd::scene {

/// The random choices that make a scene. C++ leaves the order of operands open, so a statement throws once, or within
/// braces.
struct Dice {
  Random random;

  bool chance(double probability) { return random.chance(probability); }
  int integer(int low, int high) { return static_cast<int>(random.integer(low, high)); }
  std::uint32_t seed() { return static_cast<std::uint32_t>(random.bits()); }
  float uniform(double low = 0, double high = 1) { return static_cast<float>(random.uniform(low, high)); }
  float normal(double mean, double deviation) { return static_cast<float>(random.normal(mean, deviation)); }
  float angle() { return uniform(-std::numbers::pi, std::numbers::pi); }

  /// Evenly spread over the orders of magnitude.
  float scale(double low, double high) { return std::exp(uniform(std::log(low), std::log(high))); }

  Vec3 within(double reach) { return {uniform(-reach, reach), uniform(-reach, reach), uniform(-reach, reach)}; }
  Vec3 tint(double saturation) { return all(1.F) + within(saturation); }

  Axes orientation() {
    const Vec3 angles = within(std::numbers::pi);
    return Axes{}.rolled(angles.x).pitched(angles.y).yawed(angles.z);
  }
};

}  // namespace agd::scene
