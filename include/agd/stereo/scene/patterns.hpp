#pragma once

// Endless patterns, made from hashes. `blur` is the width of a pixel in a pattern's units: edges are softened by it and
// finer detail is left out, so that nothing aliases.

#include <cstdint>

#include "agd/stereo/scene/vector.hpp"

namespace agd::scene {

/// Four random numbers for a cell of a grid.
struct Hash {
  std::uint32_t bits;

  AGD_HOST_DEVICE Hash(int x, int y, std::uint32_t seed)
      : bits(std::uint32_t(x) * 0x9e3779b1U + std::uint32_t(y) * 0x85ebca77U + seed) {
    bits = (bits ^ bits >> 15) * 0x2c1b3c6dU;
    bits = (bits ^ bits >> 13) * 0x297a2d39U;
  }

  AGD_HOST_DEVICE Hash next() const { return {int(bits >> 16), 1, bits}; }
  AGD_HOST_DEVICE float share(int i) const { return float(bits >> (24 - 8 * i) & 255) * (1.F / 255); }  ///< 0 to 1.
  AGD_HOST_DEVICE float value(int i = 0) const { return 2 * share(i) - 1; }                             ///< −1 to 1.
  AGD_HOST_DEVICE Vec3 tint(float saturation) const {
    return all(value()) + Vec3{value(1), value(2), value(3)} * saturation;
  }
};

/// A coordinate's cell, and how far into it that lies.
struct Cell {
  int index;
  float within;

  AGD_HOST_DEVICE explicit Cell(float x) : index(int(x) - int(x < float(int(x)))), within(x - float(index)) {}
};

struct Spot {
  float u, v, blur;

  /// The same spot on a pattern that is `factor` times as fine, and turned if asked.
  AGD_HOST_DEVICE Spot finer(float factor, bool turned = false) const {
    const float cosine = turned ? 0.8F * factor : factor, sine = turned ? 0.6F * factor : 0;
    return {cosine * u + sine * v + 0.37F, cosine * v - sine * u + 0.61F, blur * factor};
  }

  /// 1 where a unit is well resolved, and 0 where it is not at all.
  AGD_HOST_DEVICE float visibility() const { return saturate(2.2F - 2 * blur); }
};

/// Smooth noise from −1 to 1, with bumps one unit apart.
AGD_HOST_DEVICE inline float noise(Spot at, std::uint32_t seed) {
  const Cell x(at.u), y(at.v);
  const float s = x.within * x.within * (3 - 2 * x.within), t = y.within * y.within * (3 - 2 * y.within);
  const auto corner = [&](int i, int j) { return float(int(Hash(x.index + i, y.index + j, seed).bits)); };
  const float top = corner(0, 0) * (1 - s) + corner(1, 0) * s, bottom = corner(0, 1) * (1 - s) + corner(1, 1) * s;
  return (top + (bottom - top) * t) * 0x1p-31F;
}

/// Octaves of noise, each `gain` times as strong as the one before.
AGD_HOST_DEVICE inline float fractal(Spot at, int octaves, float gain, std::uint32_t seed) {
  float sum = 0;
  for (float strength = 1; octaves > 0 && at.visibility() > 0; --octaves, strength *= gain, at = at.finer(2.4F, true)) {
    sum += strength * at.visibility() * noise(at, seed + octaves);
  }
  return sum;
}

/// From 0 to 1 where `value` passes 0, as steeply as asked and as the pixels allow.
AGD_HOST_DEVICE inline float edge(float value, float steepness, float blur) {
  return saturate(0.5F + value * std::min(steepness, 0.4F / blur));
}

/// Discs, boxes or strokes of many sizes that cover each other, which gives edges at every scale.
struct Leaves {
  int layers = 0;
  float density = 0, slimness = 1, saturation = 0;
  bool round = false, turned = false;

  AGD_HOST_DEVICE Vec3 operator()(Spot at, std::uint32_t seed) const {
    Vec3 color;
    for (int layer = 0; layer < layers && at.blur < 0.4F; ++layer, at = at.finer(1.5F, turned)) {
      const Cell x(at.u), y(at.v);
      const Hash shape(x.index, y.index, seed + layer), paint = shape.next();
      if (paint.share(3) > density) continue;
      const float a = 0.1F + 0.35F * shape.share(0), b = (0.1F + 0.35F * shape.share(1)) / slimness;
      const float dx = std::abs(x.within - 0.5F - (0.45F - a) * shape.value(2));
      const float dy = std::abs(y.within - 0.5F - (0.45F - b) * shape.value(3));
      float outside = std::max(dx - a, dy - b);
      if (outside > at.blur) continue;
      if (round) outside = std::max(outside, (std::sqrt(dx * dx * b * b + dy * dy * a * a) - a * b) / std::max(a, b));
      const float cover = saturate(0.5F - outside / at.blur) * saturate(2 * b / at.blur) * saturate(4 - 10 * at.blur);
      color = mix(color, paint.tint(saturation), cover);
    }
    return color;
  }
};

/// Bricks, panes, planks or stripes, where a match is ambiguous but for the slight differences between them.
struct Tiles {
  float length = 0;  ///< In heights of a tile. 0 means no tiles.
  float stagger = 0, joint = 0, joint_shade = 0, variety = 0, saturation = 0;

  AGD_HOST_DEVICE Vec3 operator()(Spot at, std::uint32_t seed) const {
    if (length == 0 || at.blur > 0.5F) return {};
    const Cell y(at.v), x(at.u / length + stagger * float(y.index & 1));
    const float inside = std::min(std::min(y.within, 1 - y.within), std::min(x.within, 1 - x.within) * length);
    const float cover = saturate(0.5F + (joint - inside) / at.blur) * saturate(2 * joint / at.blur);
    const Vec3 tile = Hash(x.index, y.index, seed).tint(saturation) * (variety * saturate(2 * inside / at.blur));
    return mix(tile, all(joint_shade), cover) * saturate(3 - 6 * at.blur);
  }
};

}  // namespace agd::scene
