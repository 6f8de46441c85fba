#pragma once

// What scenes are made of. The unit of length is the baseline: the left camera stands at 0, and the right one at x = 1.

#include <cfloat>

#include "agd/stereo/scene/material.hpp"

namespace agd::scene {

/// Its points are `origin + direction · depth`.
template <class Real>
struct Ray {
  Vec3 origin;
  Vector<Real> direction;
};

/// What is cut out of a surface.
struct Outline {
  enum Kind { whole, blob, foliage, bars, windows } kind = whole;
  float fineness = 1, fill = 1;
  std::uint32_t seed = 0;

  /// Positive where something is left. `p` is in the surface's own units, from −1 to 1.
  template <class Real>
  AGD_HOST_DEVICE Real matter(const Vector<Real>& p) const {
    if (kind == whole) return 1;
    const Spot<Real> at{p.x * fineness, p.y * fineness, 0};
    if (kind == bars)
      return greater(fill - Cell<Real>(at.u).within, fill / 2 - Cell<Real>((seed & 1) != 0 ? at.v : at.v / 6).within);
    if (kind == windows) return greater(magnitude(2 * Cell<Real>(at.u + fineness).within - 1), magnitude(p.y)) - fill;
    const Real radius = p.x * p.x + p.y * p.y;
    if (!any(radius < 1)) return 0;
    return lesser(1 - radius, kind == blob ? 0.6F + 0.27F * fractal(at, 2, 0.4F, seed) - radius
                                           : fractal(at, 3, 0.7F, seed) - 2.2F * radius * radius + fill);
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

  /// The depth at which the ray meets it, or `limit` if that is less. `cut` is its own outline, or none.
  template <class Real>
  AGD_HOST_DEVICE Real meet(const Ray<Real>& ray, const Real& limit, const Outline& cut) const {
    const Vec3 from = inverse.measure(ray.origin - centre);
    const Vector<Real> along = inverse.measure(ray.direction);
    Real depth = form <= sheet ? choose(along.z != 0, -from.z / along.z, 0) : meet_round(from, along);
    depth = choose(depth > 0, lesser(depth, limit), limit);
    if (form == plane) return depth;
    const Vector<Real> p = from + along * depth;
    constexpr float overlap = 1.001F;  // So that no ray slips between the faces of a box.
    depth = choose(greater(magnitude(p.x), magnitude(p.y)) < overlap, depth, limit);
    return any(depth < limit) ? choose(cut.matter(p) > 0, depth, limit) : limit;
  }

  /// Of any length.
  template <class Real>
  AGD_HOST_DEVICE Vector<Real> normal(const Vector<Real>& point) const {
    return form <= sheet ? Vector<Real>{inverse.z.x, inverse.z.y, inverse.z.z}
                         : inverse.combine(inverse.measure(point - centre) * curved_axes());
  }

 private:
  AGD_HOST_DEVICE Vec3 curved_axes() const { return {1, form == tube ? 0.F : 1, 1}; }

  /// From the point of closest approach, which keeps the digits that the usual formula loses on thin, far things.
  template <class Real>
  AGD_HOST_DEVICE Real meet_round(Vec3 from, Vector<Real> along) const {
    from = from * curved_axes();
    along = along * curved_axes();
    const Real slowness = 1 / (dot(along, along) + FLT_MIN), closest = 0 - dot(from, along) * slowness;
    const Vector<Real> miss = from + along * closest;
    const Real inside = 1 - dot(miss, miss);
    return any(inside > 0) ? choose(inside > 0, closest - root(magnitude(inside) * slowness), 0) : 0;
  }
};

/// The nearest surface that a ray has met so far.
template <class Real>
struct Hit {
  Real depth = FLT_MAX, surface = 0;  ///< The surface's number is a float, so that it shares the depth's lanes.
  Real glass = FLT_MAX;               ///< The depth of the first window, through which the ray goes on.

  /// As a range finder would have it.
  AGD_HOST_DEVICE Real true_depth() const { return lesser(depth, glass); }

  AGD_HOST_DEVICE void consider(const Surface& other, float number, const Ray<Real>& ray) {
    if (other.outline.kind == Outline::windows) glass = other.meet(ray, glass, {});
    const Real found = other.meet(ray, depth, other.outline);
    surface = choose(found < depth, number, surface);
    depth = found;
  }
};

/// A sun with patchy shadows, and light from all around.
struct Lighting {
  Axes sun;  ///< Its rays run along z.
  Vec3 direct, ambient;
  float shadow_size, shadow_steepness, sunny;
  std::uint32_t seed;
  float clearness;  ///< The share of the light that windows pass.

  /// The light that comes back along a ray. `pixel` is the angle between neighbouring rays.
  template <class Real>
  AGD_HOST_DEVICE Vector<Real> shade(const Surface& surface, const Ray<Real>& ray, const Real& depth,
                                     float pixel) const {
    const Vector<Real> point = ray.origin + ray.direction * depth, offset = point - surface.centre;
    Vector<Real> normal = unit(surface.normal(point));
    normal = normal * choose(dot(normal, ray.direction) > 0, -1, 1);
    // Both views sample the same rows, so detail may be finer down the image than across it.
    const Real slant = greater(magnitude(normal.x), 0.3F * magnitude(normal.y)) / (1e-3F - dot(normal, ray.direction));
    const Real blur = depth * pixel * greater(slant, 1.F);
    const Material& m = surface.material;
    const Spot<Real> spot{dot(offset, surface.paint_u), dot(offset, surface.paint_v), blur * surface.paint_scale};
    Vector<Real> color = m.color(spot);
    if (m.glows) return color;

    const auto shadow = Spot<Real>{dot(point, sun.x), dot(point, sun.y), blur}.finer(1 / shadow_size);
    const Real lit = edge(fractal(shadow, 3, 0.55F, seed) + sunny, shadow_steepness, 2 * shadow.blur);
    color = color * (ambient * (1 - 0.25F * normal.y) + direct * (lit * saturate(0 - dot(normal, sun.z))));
    if (m.gloss == 0 && m.mirror == 0) return color;

    const Vector<Real> look = unit(ray.direction), bounce = look - normal * (2 * dot(look, normal));
    const Real spread = 1 + m.polish * (1 + dot(bounce, sun.z));
    color = color + all(m.gloss * lit / (spread * spread));
    return m.mirror == 0 ? color : with_reflection(color, m, spot, bounce, 1 + dot(look, normal));
  }

 private:
  /// What is reflected moves partly with the surface and partly with the view, so it seems to lie behind.
  template <class Real>
  AGD_HOST_DEVICE static Vector<Real> with_reflection(Vector<Real> color, const Material& m, const Spot<Real>& spot,
                                                      const Vector<Real>& bounce, const Real& grazing) {
    const float nearness = Hash<float>(0, 0, m.seed).share(0) / 30;
    const Spot<Real> behind{10 * bounce.x + 5 * bounce.z + nearness * spot.u, 10 * bounce.y + nearness * spot.v,
                            nearness * spot.blur};
    const Real reflected = saturate(0.4F + fractal(behind, 4, 0.6F, m.seed) * (std::sqrt(m.polish) / 8));
    if (m.pane_size == 0) return mix(color, all(reflected), m.mirror);
    color = mix(color, all(reflected), m.mirror + (0.8F - m.mirror) * grazing * grazing * grazing);
    const Spot<Real> pane = spot.finer(1 / m.pane_size);
    return mix(color, all(0.04F + 1.5F * m.mirror * reflected), edge(noise(pane, ~m.seed) - 0.15F, 99, pane.blur));
  }
};

}  // namespace agd::scene
