#pragma once

// Endless patterns, made from hashes. `blur` is the width of a pixel in a pattern's units: edges are softened by it and
// finer detail is left out, so that nothing aliases.

#include <cstdint>

#include "agd/stereo/scene/vector.hpp"

namespace agd::scene {

/// Four random numbers for a cell of a grid.
template <class Real>
struct Hash {
  using Bits = Like<Real, std::uint32_t>;
  Bits bits;

  AGD_HOST_DEVICE Hash(const Bits& x, const Bits& y, const Bits& seed)
      : bits(x * 0x9e3779b1U + y * 0x85ebca77U + seed) {
    bits = (bits ^ bits >> 15) * 0x2c1b3c6dU;
    bits = (bits ^ bits >> 13) * 0x297a2d39U;
  }

  AGD_HOST_DEVICE Hash next() const { return {bits >> 16, 1, bits}; }
  /// From 0 to 1.
  AGD_HOST_DEVICE Real share(int i) const { return as<float>(as<int>(bits >> (24 - 8 * i) & 255)) * (1.F / 255); }
  /// From −1 to 1.
  AGD_HOST_DEVICE Real value(int i = 0) const { return 2 * share(i) - 1; }
  AGD_HOST_DEVICE Vector<Real> tint(float saturation) const {
    return all(value()) + Vector<Real>{value(1), value(2), value(3)} * saturation;
  }
};

/// A coordinate's cell, and how far into it that lies.
template <class Real>
struct Cell {
  typename Hash<Real>::Bits index;
  Real within;

  AGD_HOST_DEVICE explicit Cell(const Real& x) {
    const Real truncated = as<float>(as<int>(x)), start = choose(x < truncated, truncated - 1, truncated);
    index = as<std::uint32_t>(as<int>(start));
    within = x - start;
  }
};

template <class Real>
struct Spot {
  Real u, v, blur;

  /// The same spot on a pattern that is `factor` times as fine, and turned if asked.
  AGD_HOST_DEVICE Spot finer(float factor, bool turned = false) const {
    const float cosine = turned ? 0.8F * factor : factor, sine = turned ? 0.6F * factor : 0;
    return {cosine * u + sine * v + 0.37F, cosine * v - sine * u + 0.61F, blur * factor};
  }

  /// 1 where a unit is well resolved, and 0 where it is not at all.
  AGD_HOST_DEVICE Real visibility() const { return saturate(2.2F - 2 * blur); }
};

/// Smooth noise from −1 to 1, with bumps one unit apart.
template <class Real>
AGD_HOST_DEVICE Real noise(const Spot<Real>& at, std::uint32_t seed) {
  const Cell<Real> x(at.u), y(at.v);
  const Real s = x.within * x.within * (3 - 2 * x.within), t = y.within * y.within * (3 - 2 * y.within);
  const auto corner = [&](unsigned i, unsigned j) {
    return as<float>(as<int>(Hash<Real>(x.index + i, y.index + j, seed).bits));
  };
  const Real top = corner(0, 0) * (1 - s) + corner(1, 0) * s, bottom = corner(0, 1) * (1 - s) + corner(1, 1) * s;
  return (top + (bottom - top) * t) * 0x1p-31F;
}

/// Octaves of noise, each `gain` times as strong as the one before.
template <class Real>
AGD_HOST_DEVICE Real fractal(Spot<Real> at, int octaves, float gain, std::uint32_t seed) {
  Real sum = 0;
  for (float strength = 1; octaves > 0; --octaves, strength *= gain, at = at.finer(2.4F, true)) {
    const auto visible = at.visibility() > 0;
    if (!any(visible)) break;
    sum = choose(visible, sum + strength * at.visibility() * noise(at, seed + octaves), sum);
  }
  return sum;
}

/// From 0 to 1 where `value` passes 0, as steeply as asked and as the pixels allow.
template <class Real>
AGD_HOST_DEVICE Real edge(const Real& value, float steepness, const Real& blur) {
  return saturate(0.5F + value * lesser(steepness, 0.4F / blur));
}

/// Discs, boxes or strokes of many sizes that cover each other, which gives edges at every scale.
struct Leaves {
  int layers = 0;
  float density = 0, slimness = 1, saturation = 0;
  bool round = false, turned = false;

  template <class Real>
  AGD_HOST_DEVICE Vector<Real> operator()(Spot<Real> at, std::uint32_t seed) const {
    Vector<Real> color;
    for (int layer = 0; layer < layers && any(at.blur < 0.4F); ++layer, at = at.finer(1.5F, turned)) {
      const Cell<Real> x(at.u), y(at.v);
      const Hash<Real> shape(x.index, y.index, seed + layer), paint = shape.next();
      const Real a = 0.1F + 0.35F * shape.share(0), b = (0.1F + 0.35F * shape.share(1)) / slimness;
      const Real dx = magnitude(x.within - 0.5F - (0.45F - a) * shape.value(2));
      const Real dy = magnitude(y.within - 0.5F - (0.45F - b) * shape.value(3));
      Real outside = choose(paint.share(3) > density, 1, greater(dx - a, dy - b));
      if (!any(outside < at.blur)) continue;
      if (round) outside = greater(outside, (root(dx * dx * b * b + dy * dy * a * a) - a * b) / greater(a, b));
      const Real cover = saturate(0.5F - outside / at.blur) * saturate(2 * b / at.blur) * saturate(4 - 10 * at.blur);
      color = mix(color, paint.tint(saturation), cover);
    }
    return color;
  }
};

/// Bricks, panes, planks or stripes, where a match is ambiguous but for the slight differences between them.
struct Tiles {
  float length = 0;  ///< In heights of a tile. 0 means no tiles.
  float stagger = 0, joint = 0, joint_shade = 0, variety = 0, saturation = 0;

  template <class Real>
  AGD_HOST_DEVICE Vector<Real> operator()(const Spot<Real>& at, std::uint32_t seed) const {
    if (length == 0 || !any(at.blur < 0.5F)) return {};
    const Cell<Real> y(at.v), x(at.u / length + stagger * as<float>(as<int>(y.index & 1)));
    const Real inside = lesser(lesser(y.within, 1 - y.within), lesser(x.within, 1 - x.within) * length);
    const Real cover = saturate(0.5F + (joint - inside) / at.blur) * saturate(2 * joint / at.blur);
    const auto tile = Hash<Real>(x.index, y.index, seed).tint(saturation) * (variety * saturate(2 * inside / at.blur));
    return mix(tile, all(joint_shade), cover) * saturate(3 - 6 * at.blur);
  }
};

}  // namespace agd::scene
