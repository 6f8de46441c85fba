#pragma once

// Grey patterns for generated scenes. They tile, and have mean 0 and deviation 1.

#include <array>
#include <cmath>
#include <memory>
#include <mutex>
#include <numbers>
#include <vector>

#include "agd/core/random.hpp"

namespace agd::stereo {

/// Evenly spread over the orders of magnitude from `low` to `high`.
inline double log_uniform(Random& random, double low, double high) {
  return std::exp(random.uniform(std::log(low), std::log(high)));
}

class Texture {
 public:
  static constexpr Index side = 256;

  explicit Texture(Random random) {
    const double kind = random.uniform();
    if (kind < 0.4) {
      add_noise(random);
    } else if (kind < 0.9) {
      drop_leaves(random);
    } else {
      lay_bricks(random);
    }
    standardize();
  }

  /// The value between the texels, by bilinear interpolation.
  double operator()(double u, double v) const { return interpolate(texels_, side, u, v); }

 private:
  static double interpolate(const std::vector<float>& grid, Index size, double u, double v) {
    constexpr double far_origin = 1 << 20;  // Makes truncation round down.
    const auto x = static_cast<Index>(u + far_origin), y = static_cast<Index>(v + far_origin);
    const double s = u + far_origin - static_cast<double>(x), t = v + far_origin - static_cast<double>(y);
    const auto at = [&](Index i, Index j) { return grid[((y + j) & (size - 1)) * size + ((x + i) & (size - 1))]; };
    return (1 - t) * ((1 - s) * at(0, 0) + s * at(1, 0)) + t * ((1 - s) * at(0, 1) + s * at(1, 1));
  }

  float& texel(Index x, Index y) { return texels_[(y & (side - 1)) * side + (x & (side - 1))]; }

  /// Octaves of noise whose amplitude falls with frequency, as in photographs.
  void add_noise(Random& random) {
    const double falloff = random.uniform(0, 0.6);
    for (Index size = 4; size <= side; size *= 2) {
      std::vector<float> grid(size * size);
      for (float& value : grid) value = static_cast<float>(random.uniform(-1, 1));
      const double scale = static_cast<double>(size) / side, amplitude = std::pow(scale, -falloff);
      for (Index i = 0; i < side * side; ++i) {
        const Index row = i / side;
        const double u = static_cast<double>(i % side) * scale, v = static_cast<double>(row) * scale;
        texels_[i] += static_cast<float>(amplitude * interpolate(grid, size, u, v));
      }
    }
  }

  /// Dead leaves: discs, boxes or strokes of all sizes that cover each other, which gives edges at every scale.
  void drop_leaves(Random& random) {
    const bool round = random.chance(0.5), aligned = random.chance(0.4);
    const double smallest = log_uniform(random, 1, 6), slimness = random.chance(0.4) ? log_uniform(random, 2, 12) : 1;
    for (double covered = 0; covered < 3 * side * side;) {
      const double length = std::min(70.0, smallest * std::sqrt(slimness / (1 - random.uniform())));
      const double width = std::max(0.6, length / slimness * random.uniform(0.5, 1));
      const double angle =
          aligned ? std::numbers::pi / 2 * static_cast<double>(random.integer(0, 1)) : random.uniform(0, 3.2);
      const double cosine = std::cos(angle), sine = std::sin(angle);
      const Index centre_x = random.integer(0, side - 1), centre_y = random.integer(0, side - 1);
      const auto shade = static_cast<float>(random.normal());
      const auto reach = static_cast<Index>(length + width);
      for (Index y = -reach; y <= reach; ++y) {
        for (Index x = -reach; x <= reach; ++x) {
          const auto dx = static_cast<double>(x), dy = static_cast<double>(y);
          const double a = std::abs(dx * cosine + dy * sine) / length, b = std::abs(dy * cosine - dx * sine) / width;
          if (round ? a * a + b * b < 1 : a < 1 && b < 1) texel(centre_x + x, centre_y + y) = shade;
        }
      }
      covered += 4 * length * width;
    }
  }

  /// A repeating pattern, where a match is ambiguous but for the slight differences between bricks.
  void lay_bricks(Random& random) {
    const Index width = Index{8} << random.integer(0, 3), height = Index{8} << random.integer(0, 4);
    const Index joint = random.integer(1, 4), stagger = random.chance(0.5) ? width / 2 : 0;
    const double variety = log_uniform(random, 0.05, 0.6);
    for (Index top = 0; top < side; top += height) {
      for (Index left = 0; left < side; left += width) {
        const auto shade = static_cast<float>(random.normal(1, variety));
        for (Index y = joint; y < height; ++y) {
          for (Index x = joint; x < width; ++x) texel(left + x + top / height * stagger, top + y) = shade;
        }
      }
    }
  }

  void standardize() {
    double sum = 0, squares = 0;
    for (const double value : texels_) {
      sum += value;
      squares += value * value;
    }
    const double mean = sum / (side * side), deviation = std::sqrt(squares / (side * side) - mean * mean);
    for (float& value : texels_) value = static_cast<float>((value - mean) / deviation);
  }

  std::vector<float> texels_ = std::vector<float>(side * side);
};

/// One of a fixed bank of textures, each made when it is first needed.
inline const Texture& pick_texture(Random& random) {
  struct Slot {
    std::once_flag made;
    std::unique_ptr<Texture> texture;
  };
  static std::array<Slot, 256> bank;
  const Index index = random.integer(0, std::ssize(bank) - 1);
  std::call_once(bank[index].made, [&] { bank[index].texture = std::make_unique<Texture>(Random(0, index)); });
  return *bank[index].texture;
}

}  // namespace agd::stereo
