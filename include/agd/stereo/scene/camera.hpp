#pragma once

#include <array>

#include "agd/stereo/scene/surface.hpp"

namespace agd::scene {

/// Where one view's pixels look.
struct Lens {
  float focal, centre_x, centre_y;
  float position = 0;
  Vec3 droop{};  ///< Rectification is never perfect: it sees row y + droop · (x, y, 1).

  template <class Real>
  AGD_HOST_DEVICE Ray<Real> ray(const Real& x, float y) const {
    return {{position, 0, 0}, {(x - centre_x) / focal, (y + dot(droop, Vector<Real>{x, y, 1}) - centre_y) / focal, 1}};
  }
};

/// From light to a picture in 8 bits.
struct Sensor {
  Vec3 gain, shading;  ///< The light is multiplied by gain · (shading · (x, y, 1)).
  float haze, curve, noise, colour_noise;
  float spill, fringe;  ///< A pixel's share for each neighbour, negative to sharpen; and its skew for red and blue.
  bool grey;
  std::uint32_t seed;

  template <class Real>
  AGD_HOST_DEVICE Vector<Real> expose(const Vector<Real>& light, const Real& x, int y) const {
    const Hash<Real> first(as<std::uint32_t>(as<int>(x)), y, seed), second = first.next();
    const Vector<Real> grain = first.tint(colour_noise) + second.tint(colour_noise);
    return light * gain * dot(shading, Vector<Real>{x, float(y), 1}) + all(haze) + grain * noise;
  }

  /// `at(dx, dy)` gives what was exposed around the pixel.
  template <class At>
  AGD_HOST_DEVICE auto develop(const At& at) const {
    const Vec3 skew{fringe, 0, -fringe};
    const auto row = [&](int dy) {
      return at(-1, dy) * (all(spill) + skew) + at(0, dy) * (1 - 2 * spill) + at(1, dy) * (all(spill) - skew);
    };
    auto color = (row(-1) + row(1)) * spill + row(0) * (1 - 2 * spill);
    if (grey) color = all(dot(color, Vec3{0.3F, 0.5F, 0.2F}));
    const auto tone = [&](const auto& linear) {
      const auto value = saturate(linear);
      return as<float>(as<int>(255 * (value + curve * value * (1 - value)) + 0.5F)) / 255;
    };
    return decltype(color){tone(color.x), tone(color.y), tone(color.z)};
  }
};

struct Camera {
  Lens lens;
  Sensor sensor;
  Lighting lighting;  ///< Now and then it changes between the two exposures.
};

/// `pixel_size` is the width of a pixel at a typical depth.
inline Lighting random_lighting(Dice& dice, float pixel_size) {
  const float direct = dice.uniform(0.15, 0.93);
  const Axes turned = Axes{}.yawed(dice.normal(0, 1.2));
  return {turned.pitched(dice.uniform(-1.4, -0.2)),
          dice.tint(0.1) * (1.5F * direct),
          dice.tint(0.12) * (1.05F - direct),
          pixel_size * dice.scale(40, 600),
          dice.chance(0.5) ? dice.scale(2, 30) : dice.scale(0.2, 1),
          dice.uniform(-0.2, 0.8),
          dice.seed(),
          dice.scale(0.1, 0.7)};
}

/// Two cameras that are alike, but never the same. `size` is that of the image, {width, height}.
inline std::array<Camera, 2> random_rig(Dice& dice, const Lens& lens, Vec3 size, float pixel_size) {
  const Sensor shared{dice.tint(0.1),
                      {0, 0, 1},
                      dice.uniform(-0.02, 0.05),
                      dice.uniform(-0.7, 0.5),
                      dice.scale(0.0007, 0.022),
                      dice.uniform(0, 1.2),
                      dice.uniform(-0.1, 0.25),
                      dice.chance(0.3) ? dice.uniform(-0.2, 0.2) : 0,
                      dice.chance(0.22),
                      0};
  const Lighting lighting = random_lighting(dice, pixel_size);
  const float unlike = dice.chance(0.15) ? dice.uniform(1, 3) : dice.uniform(0.1, 1);
  const auto ramp = [&](double reach, float middle) {
    const Vec3 r = dice.within(reach);
    return Vec3{r.x / size.x, r.y / size.y, middle + r.z - (r.x + r.y) / 2};
  };
  std::array rig{Camera{lens, shared, lighting}, Camera{lens, shared, lighting}};
  for (Camera& camera : rig) {
    Sensor& sensor = camera.sensor;
    sensor.gain = sensor.gain * dice.tint(0.03 * unlike);
    sensor.shading = ramp(0.1 * unlike, 1);
    sensor.haze += unlike * dice.uniform(-0.01, 0.01);
    sensor.curve += unlike * dice.uniform(-0.1, 0.1);
    sensor.spill += unlike * dice.uniform(-0.03, 0.03);
    sensor.fringe *= dice.uniform(-0.5, 1);
    sensor.seed = dice.seed();
  }
  rig[1].lens.position = 1;
  rig[1].lens.droop = ramp(dice.chance(0.15) ? 1 : 0.25, 0);
  if (dice.chance(0.04)) rig[1].lighting = random_lighting(dice, pixel_size);
  return rig;
}

}  // namespace agd::scene
