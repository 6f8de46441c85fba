#pragma once

// What scenes are made of. The unit of length is the baseline: the left camera stands at 0, and the right one at x = 1.

#include <cfloat>

#include "agd/stereo/scene/material.hpp"

namespace agd::scene {

/// Its points are `origin + direction · depth`.
struct Ray {
  Vec3 origin, direction;
};

/// What is cut out of a surface.
struct Outline {
  enum Kind { whole, blob, foliage, bars } kind = whole;
  float fineness = 1, fill = 1;
  std::uint32_t seed = 0;

  /// `p` is in the surface's own units, from −1 to 1.
  AGD_HOST_DEVICE bool contains(Vec3 p) const {
    if (kind == whole) return true;
    const Spot at{p.x * fineness, p.y * fineness, 0};
    if (kind == bars) return Cell(at.u).within < fill || Cell((seed & 1) != 0 ? at.v : at.v / 6).within < fill / 2;
    const float radius = p.x * p.x + p.y * p.y;
    if (radius > 1) return false;
    return kind == blob ? radius < 0.6F + 0.27F * fractal(at, 2, 0.4F, seed)
                        : fractal(at, 3, 0.7F, seed) > 2.2F * radius * radius - fill;
  }
};

struct Surface {
  /// In their own units: z = 0, a square of it, the unit sphere, and a tube along y.
  enum Form { plane, sheet, ball, tube } form;
  Vec3 centre;
  Axes inverse;  ///< From space to its own units.
  Outline outline;
  Vec3 paint_u, paint_v;  ///< From space to the material's pixels.
  float paint_scale;      ///< The longer of those two.
  Material material;

  static constexpr float missed = FLT_MAX;

  /// The depth at which the ray meets it, if that is below `limit`.
  AGD_HOST_DEVICE float meet(const Ray& ray, float limit) const {
    const Vec3 from = inverse.measure(ray.origin - centre), along = inverse.measure(ray.direction);
    const float depth = form <= sheet ? (along.z != 0 ? -from.z / along.z : 0) : meet_round(from, along);
    const bool within = depth > 0 && depth < limit;  // Not so for NaN.
    if (!within) return missed;
    const Vec3 p = from + along * depth;
    constexpr float overlap = 1.001F;  // So that no ray slips between the faces of a box.
    return form == plane || (std::abs(p.x) < overlap && std::abs(p.y) < overlap && outline.contains(p)) ? depth
                                                                                                        : missed;
  }

  AGD_HOST_DEVICE Vec3 normal(Vec3 point) const {
    return unit(form <= sheet ? inverse.z : inverse.combine(inverse.measure(point - centre) * curved_axes()));
  }

 private:
  AGD_HOST_DEVICE Vec3 curved_axes() const { return {1, form == tube ? 0.F : 1, 1}; }

  /// From the point of closest approach, which keeps the digits that the usual formula loses on thin, far things.
  AGD_HOST_DEVICE float meet_round(Vec3 from, Vec3 along) const {
    from = from * curved_axes();
    along = along * curved_axes();
    const float slowness = 1 / (dot(along, along) + FLT_MIN), closest = -dot(from, along) * slowness;
    const Vec3 miss = from + along * closest;
    return dot(miss, miss) < 1 ? closest - std::sqrt((1 - dot(miss, miss)) * slowness) : 0;
  }
};

/// The nearest surface that a ray has met so far.
struct Hit {
  float depth = Surface::missed;
  int surface = 0;

  AGD_HOST_DEVICE void consider(const Surface& other, int number, const Ray& ray) {
    if (const float found = other.meet(ray, depth); found < depth) *this = {found, number};
  }
};

/// A sun with patchy shadows, and light from all around.
struct Lighting {
  Axes sun;  ///< Its rays run along z.
  Vec3 direct, ambient;
  float shadow_size, shadow_steepness, sunny;
  std::uint32_t seed;

  /// The light that comes back along a ray. `pixel` is the angle between neighbouring rays.
  AGD_HOST_DEVICE Vec3 shade(const Surface& surface, const Ray& ray, float depth, float pixel) const {
    const Vec3 point = ray.origin + ray.direction * depth, offset = point - surface.centre;
    Vec3 normal = surface.normal(point);
    if (dot(normal, ray.direction) > 0) normal = normal * -1;
    // Both views sample the same rows, so detail may be finer down the image than across it.
    const float slant = std::max(std::abs(normal.x), 0.3F * std::abs(normal.y)) / (1e-3F - dot(normal, ray.direction));
    const float blur = depth * pixel * std::max(1.F, slant);
    const Material& m = surface.material;
    const Spot spot{dot(offset, surface.paint_u), dot(offset, surface.paint_v), blur * surface.paint_scale};
    Vec3 color = m.color(spot);
    if (m.glows) return color;

    const Spot shadow = Spot{dot(point, sun.x), dot(point, sun.y), blur}.finer(1 / shadow_size);
    const float lit = edge(fractal(shadow, 3, 0.55F, seed) + sunny, shadow_steepness, 2 * shadow.blur);
    color = color * (ambient * (1 - 0.25F * normal.y) + direct * (lit * saturate(-dot(normal, sun.z))));
    if (m.gloss == 0 && m.mirror == 0) return color;

    const Vec3 look = unit(ray.direction), bounce = look - normal * (2 * dot(look, normal));
    const float spread = 1 + m.polish * (1 + dot(bounce, sun.z));
    color = color + all(m.gloss * lit / (spread * spread));
    return m.mirror == 0 ? color : with_reflection(color, m, spot, bounce);
  }

 private:
  /// What is reflected moves partly with the surface and partly with the view, so it seems to lie behind.
  AGD_HOST_DEVICE static Vec3 with_reflection(Vec3 color, const Material& m, Spot spot, Vec3 bounce) {
    const float nearness = Hash(0, 0, m.seed).share(0) / 30;
    const Spot behind{10 * bounce.x + 5 * bounce.z + nearness * spot.u, 10 * bounce.y + nearness * spot.v,
                      nearness * spot.blur};
    const float reflected = saturate(0.4F + fractal(behind, 4, 0.6F, m.seed) * std::sqrt(m.polish) / 8);
    color = mix(color, all(reflected), m.mirror);
    if (m.pane_size == 0) return color;
    const Spot pane = spot.finer(1 / m.pane_size);
    return mix(color, all(0.04F + 1.5F * m.mirror * reflected), edge(noise(pane, ~m.seed) - 0.15F, 99, pane.blur));
  }
};

}  // namespace agd::scene
