#pragma once

// What a generated scene is made of: flat, slanted, textured layers. All is given in the left view's pixels.

#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "agd/stereo/textures.hpp"

namespace agd::stereo {

using Color = std::array<double, 3>;

/// a·x + b·y + c. A plane in space has such a disparity.
struct Linear {
  double a = 0, b = 0, c = 0;

  static Linear through(double x, double y, double value, double a, double b) { return {a, b, value - a * x - b * y}; }
  double operator()(double x, double y) const { return a * x + b * y + c; }
};

/// Coordinates turned by `angle` about (x, y), in units of `length` and `width`.
struct Frame {
  Linear u, v;

  Frame() = default;
  Frame(double x, double y, double angle, double length, double width)
      : u(Linear::through(x, y, 0, std::cos(angle) / length, std::sin(angle) / length)),
        v(Linear::through(x, y, 0, -std::sin(angle) / width, std::cos(angle) / width)) {}
};

struct Outline {
  enum class Kind { everywhere, box, blob, foliage };
  Kind kind = Kind::everywhere;
  Frame frame{};
  const Texture* ragged = nullptr;  ///< Bends the edge of a blob, or cuts the holes in foliage.
  double raggedness = 0;

  bool contains(double x, double y) const {
    if (kind == Kind::everywhere) return true;
    const double u = frame.u(x, y), v = frame.v(x, y), radius = u * u + v * v;
    if (std::abs(u) > 1 || std::abs(v) > 1) return false;
    if (kind == Kind::box) return true;
    if (kind == Kind::blob) return radius < 0.7 + 0.1 * std::min(3.0, (*ragged)(u * raggedness, v * raggedness));
    return radius < 1 && (*ragged)(x * raggedness, y * raggedness) > 1.5 * radius - 1;
  }
};

/// A base colour with two tinted textures on it, from bold down to almost none.
struct Paint {
  struct Coat {
    const Texture* texture;
    Frame frame;
    Color tint;
  };
  Color base{};
  std::array<Coat, 2> coats{};

  /// `squash` shortens the pattern vertically, as perspective does on the ground.
  explicit Paint(Random& random, double squash = 1) {
    const double brightness = random.chance(0.3) ? log_uniform(random, 0.04, 0.4) : random.uniform(0.15, 0.95);
    const double saturation = log_uniform(random, 0.02, 0.5), contrast = log_uniform(random, 0.015, 0.3);
    for (double& channel : base) channel = brightness * (1 + saturation * random.normal());
    for (Coat& coat : coats) {
      const double size = log_uniform(random, 0.8, &coat == coats.data() ? 3 : 10), stretch = log_uniform(random, 1, 2);
      const double angle = random.chance(0.5) ? random.normal(0, 0.05) : random.uniform(0, std::numbers::pi);
      const double x = random.uniform(0, 2000), y = random.uniform(0, 2000);
      coat = {&pick_texture(random), Frame(x, y, angle, size * stretch, size), {}};
      coat.frame.u.b *= squash;
      coat.frame.v.b *= squash;
      const double strength = contrast * random.uniform(0.3, 1) * (0.4 + brightness);
      for (double& channel : coat.tint) channel = strength * (1 + saturation * random.normal());
    }
  }

  Color operator()(double x, double y) const {
    Color color = base;
    for (const Coat& coat : coats) {
      const double value = (*coat.texture)(coat.frame.u(x, y), coat.frame.v(x, y));
      for (int c = 0; c < 3; ++c) color[c] += value * coat.tint[c];
    }
    return color;
  }
};

struct Layer {
  Linear disparity;
  Outline outline;
  Paint paint;
  double right_drop = 0;  ///< Rectification is never perfect: the right view sees the paint this much lower.
  double right_gain = 1;  ///< Nor is any surface perfectly matt.
};

inline Outline random_outline(Random& random, double x, double y) {
  const double kind = random.uniform(), size = log_uniform(random, 10, 120);
  const double angle = random.chance(0.5) ? random.normal(0, 0.05) : random.uniform(0, std::numbers::pi);
  if (kind < 0.2) return {Outline::Kind::box, Frame(x, y, angle, log_uniform(random, 1, 8), 2 * size)};  // A pole.
  const Frame frame(x, y, angle, size, size * log_uniform(random, 0.4, 2));
  if (kind < 0.55) return {Outline::Kind::box, frame};
  const Texture* ragged = &pick_texture(random);
  if (kind < 0.9) return {Outline::Kind::blob, frame, ragged, log_uniform(random, 1, 12)};
  return {Outline::Kind::foliage, frame, ragged, log_uniform(random, 0.1, 0.5)};
}

/// A backdrop, often a ground plane or a wall, and a few objects in front. Disparities lie mostly below `range`.
inline std::vector<Layer> random_layers(Random& random, double height, double width, double range) {
  std::vector<Layer> layers;
  const auto add = [&](const Linear& disparity, const Outline& outline, double squash = 1) {
    layers.push_back({disparity, outline, Paint(random, squash), random.normal(0, 0.12), random.normal(1, 0.02)});
  };
  const auto slanted = [&](double x, double y, double disparity, double steepest) {
    const double steepness = steepest * std::pow(random.uniform(), 2);
    const double a = random.uniform(-steepness, steepness), b = random.uniform(-steepness, steepness);
    return Linear::through(x, y, disparity, a, b);
  };

  const double far = 0.5 + 0.6 * range * std::pow(random.uniform(), 2);
  add(slanted(width / 2, height / 2, far, std::min(0.2, 1.9 * far / (width + height))), {});
  if (random.chance(0.6)) {
    const double horizon = random.uniform(-0.5, 0.7) * height, roll = random.normal(0, 0.01);
    const double slope = std::min(random.uniform(0.05, 0.45), (0.95 * range - far) / (height - horizon));
    add(Linear::through(width / 2, horizon, far, roll, slope), {}, log_uniform(random, 1, 2.5));
  }
  if (random.chance(0.25)) {
    const double corner = random.uniform(0.2, 0.8) * width,
                 slope = std::min(random.uniform(0.03, 0.25), 0.5 * range / width);
    add(Linear::through(corner, 0, far, random.chance(0.5) ? slope : -slope, 0), {});
  }
  const std::size_t walls = layers.size();
  for (Index objects = random.integer(1, 4 + std::lround(height * width / 6000)); objects > 0; --objects) {
    const double x = random.uniform(0, width), y = random.uniform(0, height);
    double behind = 0;
    for (std::size_t i = 0; i < walls; ++i) behind = std::max(behind, layers[i].disparity(x, y));
    const Linear disparity = slanted(x, y, behind + (0.95 * range - behind) * std::pow(random.uniform(), 2.5), 0.25);
    add(disparity, random_outline(random, x, y));
  }
  return layers;
}

}  // namespace agd::stereo
