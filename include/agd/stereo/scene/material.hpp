#pragma once

#include "agd/stereo/scene/dice.hpp"
#include "agd/stereo/scene/patterns.hpp"

namespace agd::scene {

/// A colour with grain and a motif on it, from bold down to almost none. Sizes are in pixels, as seen where a surface
/// was placed.
struct Material {
  std::uint32_t seed = 0;
  Vec3 base{}, grain_tint{};
  float grain_size = 1, grain_gain = 1, blotchiness = 0;
  float motif_size = 1, motif_contrast = 0;
  Leaves leaves{};
  Tiles tiles{};
  float gloss = 0, polish = 0, mirror = 0;  ///< These make the views disagree.
  float pane_size = 0;                      ///< If not 0, it has dark windows, in which only reflections show.
  bool glows = false;

  template <class Real>
  AGD_HOST_DEVICE Vector<Real> color(const Spot<Real>& at) const {
    const Spot<Real> coarse = at.finer(1 / grain_size), motif = at.finer(1 / motif_size);
    Real grain = fractal(coarse, 6, grain_gain, seed);
    if (blotchiness > 0) grain = 0.4F * grain + 2 * edge(grain, blotchiness, 6 * coarse.blur) - 1;
    const Vector<Real> swing = grain_tint * grain + (leaves(motif, seed) + tiles(motif, seed)) * motif_contrast;
    const auto factor = [](const Real& x) { return choose(x > 0, 1 + x, 1 / (1 + magnitude(x))); };
    return base * Vector<Real>{factor(swing.x), factor(swing.y), factor(swing.z)};
  }
};

inline void add_motif(Material& m, Dice& dice, float saturation) {
  m.motif_contrast = dice.chance(0.7) ? dice.scale(0.3, 3) : dice.scale(0.03, 0.4);
  if (dice.chance(0.62)) {
    m.motif_size = dice.scale(12, 300);
    m.leaves = {dice.integer(1, 7),
                dice.chance(0.5) ? 1 : dice.scale(0.08, 1),
                dice.chance(0.35) ? dice.scale(2, 20) : 1,
                saturation,
                dice.chance(0.45),
                dice.chance(0.55)};
  } else {
    m.motif_size = dice.scale(5, 150);
    m.tiles = {dice.chance(0.3) ? 200 : dice.scale(0.7, 5),
               dice.chance(0.5) ? 0.5F : 0,
               dice.scale(0.01, 0.25),
               dice.chance(0.65) ? -1.F : 1,
               dice.scale(0.02, 1),
               saturation};
  }
}

/// `plainness` is the chance of bare paint.
inline Material random_material(Dice& dice, double plainness) {
  const float brightness = dice.chance(0.28) ? dice.scale(0.04, 0.3) : dice.uniform(0.2, 0.9);
  const float saturation = dice.scale(0.03, 0.9);
  const bool plain = dice.chance(plainness);
  const float contrast = plain ? dice.scale(0.002, 0.03) : dice.scale(0.025, 0.7);
  Material m{dice.seed(), dice.tint(saturation) * brightness, dice.tint(saturation) * contrast, dice.scale(8, 200),
             dice.uniform(0.55, 1.15)};
  if (dice.chance(0.15)) m.blotchiness = dice.scale(1, 20);
  if (dice.chance(plain ? 0.35 : 0.7)) add_motif(m, dice, saturation);
  if (dice.chance(0.35)) m.gloss = dice.scale(0.05, 1);
  m.polish = dice.scale(5, 500);
  if (dice.chance(0.12)) m.mirror = dice.scale(0.03, 0.4);
  return m;
}

/// Lacquer and glass, as on a car.
inline Material glazed_material(Dice& dice, float pixels) {
  Material m = random_material(dice, 0.9);
  m.gloss = dice.scale(0.2, 1.2);
  m.mirror = dice.scale(0.04, 0.45);
  m.pane_size = pixels * dice.uniform(0.5, 1.3);
  return m;
}

/// Slats or corrugations, along which nothing tells one place from another.
inline Material ribbed_material(Dice& dice) {
  Material m = random_material(dice, 0.8);
  m.motif_size = dice.scale(4, 40);
  m.motif_contrast = dice.scale(0.15, 3);
  m.leaves = {};
  m.tiles = {500, 0, dice.uniform(0.08, 0.35), -1, dice.scale(0.01, 0.2), 0};
  return m;
}

inline Material foliage_material(Dice& dice) {
  const Vec3 green = dice.tint(0.35) * Vec3{0.85F, 1, 0.65F};
  return {dice.seed(), green * dice.scale(0.08, 0.5), dice.tint(0.2) * dice.scale(0.2, 0.9), dice.scale(8, 60),
          dice.uniform(0.9, 1.2)};
}

inline Material sky_material(Dice& dice) {
  const Vec3 blue = mix(all(1.F), Vec3{0.55F, 0.75F, 1}, dice.uniform());
  const bool blinding = dice.chance(0.2);  // The exposure then leaves all else in the dark.
  return {.seed = dice.seed(),
          .base = blue * (blinding ? dice.scale(2, 10) : dice.uniform(0.7, 1.8)),
          .grain_tint = all(dice.scale(0.002, 0.15)),
          .grain_size = 200,
          .grain_gain = 0.45F,
          .glows = true};
}

}  // namespace agd::scene
