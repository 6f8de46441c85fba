#pragma once

// Ray casting, in three passes over the pixels.

#include "agd/stereo/scene/catalogue.hpp"
#include "agd/stereo/scene/pixels.hpp"

namespace agd::scene {

/// Finds what the middle of each pixel shows, and its colour.
struct Shade {
  World world;
  Planes<1> disparities, surfaces;
  Planes<3> lights;

  template <class Real>
  AGD_HOST_DEVICE void operator()(const Pixels<Real>& at) const {
    const Camera& camera = world.cameras[at.picture];
    const Ray<Real> ray = camera.lens.ray(at.columns(), float(at.y));
    const Hit<Real> hit = world.trace(ray, at.picture, at.y, at.x);
    Vector<Real> light;
    for (Real waiting = hit.surface + 1; any(waiting > 0);) {  // Neighbours mostly show one surface.
      const float turn = largest(waiting);
      const Surface& surface = world.surfaces[int(turn) - 1];
      light = choose(waiting == turn, camera.lighting.shade(surface, ray, hit.depth, 1 / camera.lens.focal), light);
      waiting = choose(waiting == turn, 0, waiting);
    }
    disparities.write(at, camera.lens.focal / hit.true_depth());
    surfaces.write(at, hit.surface);
    lights.write(at, light * choose(hit.glass < hit.depth, camera.lighting.clearness, 1));
  }
};

/// Where surfaces meet, two more rays smooth the edge. Each takes its colour from a neighbour that shows its surface.
struct Expose {
  World world;
  Planes<1> surfaces;
  Planes<3> lights, exposed;

  template <class Real>
  AGD_HOST_DEVICE void operator()(const Pixels<Real>& at) const {
    const Camera& camera = world.cameras[at.picture];
    const Real middle = surfaces.read(at);
    const Vector<Real> own = lights.read(at);
    Vector<Real> light = own;
    for (int side = -1; side <= 1; side += 2) {
      const Pixels<Real> beside = at.moved(side, 0), across = at.moved(0, side);
      const Real first = surfaces.read(beside), second = surfaces.read(across);
      if (!any(first != middle) && !any(second != middle)) continue;
      const Ray<Real> ray = camera.lens.ray(at.columns() + float(side) / 3, float(at.y) + float(side) / 4);
      const Real met = world.trace(ray, at.picture, at.y, at.x).surface;
      const auto seen = choose(met == first, lights.read(beside), choose(met == second, lights.read(across), own));
      light = light + (seen - own) * choose(met == middle, 0, 1.F / 3);
    }
    exposed.write(at, camera.sensor.expose(light, at.columns(), at.y));
  }
};

struct Develop {
  World world;
  Planes<3> exposed, pictures;

  template <class Real>
  AGD_HOST_DEVICE void operator()(const Pixels<Real>& at) const {
    const auto around = [&](int dx, int dy) { return exposed.read(at.moved(dx, dy)); };
    pictures.write(at, world.cameras[at.picture].sensor.develop(around));
  }
};

}  // namespace agd::scene
