#pragma once

// Generated stereo pairs with exact disparity, to train on.

#include <algorithm>
#include <cmath>
#include <vector>

#include "agd/core/indices.hpp"
#include "agd/stereo/layers.hpp"

namespace agd::stereo {

struct Scene {
  Tensor<float> left, right;  ///< RGB from 0 to 1, [H, W, 3].
  Tensor<float> disparity;    ///< The left view's, [H, W]. It is positive, and now and then exceeds the range.
};

/// The point of a layer that one view sees.
struct Hit {
  const Layer* layer = nullptr;
  double left_x = 0, disparity = 0;
};

/// The nearest layer is the one with the largest disparity.
inline Hit trace(const std::vector<Layer>& layers, double x, double y, bool from_right) {
  Hit nearest;
  for (const Layer& layer : layers) {
    const double left_x = from_right ? (x + layer.disparity(0, y)) / (1 - layer.disparity.a) : x;  // x = left_x − d
    const double disparity = layer.disparity(left_x, y);
    if (nearest.layer == nullptr || (disparity > nearest.disparity && layer.outline.contains(left_x, y))) {
      nearest = {&layer, left_x, disparity};
    }
  }
  return nearest;
}

/// The light that reaches one view, from three rays a pixel.
inline Tensor<float> render_view(const std::vector<Layer>& layers, Index height, Index width, bool right) {
  auto image = Tensor<float>::zeros({height, width, 3});
  parallel_for(height, [&](Index row) {
    for (const auto [column, ray] : indices<2>({width, 3})) {
      const double x = static_cast<double>(column) + static_cast<double>(ray - 1) / 3;
      const double y = static_cast<double>(row) + static_cast<double>(ray - 1) / 4;
      const Hit hit = trace(layers, x, y, right);
      const Color color = hit.layer->paint(hit.left_x, right ? y - hit.layer->right_drop : y);
      for (int c = 0; c < 3; ++c)
        image(row, column, c) += static_cast<float>(color[c] * (right ? hit.layer->right_gain : 1) / 3);
    }
  });
  return image;
}

/// What the two cameras of a rig have roughly in common.
struct Cameras {
  double blur, noise;
  bool grey;

  /// One camera's picture: slightly blurred, with its own exposure, tint, gamma and noise, in 8 bits.
  Tensor<float> photograph(const Tensor<float>& light, Random& random) const {
    const double spill = blur * random.uniform(0.7, 1.3), gain = random.uniform(0.88, 1.12),
                 gamma = random.uniform(0.9, 1.1);
    const Color tint{random.normal(gain, 0.02), random.normal(gain, 0.02), random.normal(gain, 0.02)};
    const Index height = light.size(0), width = light.size(1);
    const std::uint64_t seed = random.bits();
    auto picture = Tensor<float>::empty(light.shape());
    parallel_for(height, [&](Index y) {
      Random grain(seed, y);
      const auto triangular = [&] { return noise * (grain.uniform(-1, 1) + grain.uniform(-1, 1)); };
      const Index above = std::max<Index>(y - 1, 0), below = std::min(y + 1, height - 1);
      for (Index x = 0; x < width; ++x) {
        const Index before = std::max<Index>(x - 1, 0), after = std::min(x + 1, width - 1);
        const double shared_noise = triangular();
        for (int c = 0; c < 3; ++c) {
          const int from = grey ? 1 : c;
          const double around =
              light(above, x, from) + light(below, x, from) + light(y, before, from) + light(y, after, from);
          const double exposed = ((1 - 4 * spill) * light(y, x, from) + spill * around) * tint[from];
          const double value = std::pow(std::max(exposed, 0.0), gamma) + shared_noise + (grey ? 0 : triangular());
          picture(y, x, c) = static_cast<float>(std::round(std::clamp(value, 0.0, 1.0) * 255) / 255);
        }
      }
    });
    return picture;
  }
};

/// A scene depends only on the arguments, so `Random(seed, i)` gives the i-th of an endless data set.
inline Scene render_scene(Random random, Index height, Index width, Index range) {
  require(height > 0 && width > 0 && range > 0, "render_scene: cannot render ", height, "x", width, " with a range of ",
          range);
  const auto layers =
      random_layers(random, static_cast<double>(height), static_cast<double>(width), static_cast<double>(range));
  const Cameras cameras{random.uniform(-0.04, 0.15), log_uniform(random, 0.001, 0.015), random.chance(0.2)};
  Scene scene{cameras.photograph(render_view(layers, height, width, false), random),
              cameras.photograph(render_view(layers, height, width, true), random),
              Tensor<float>::empty({height, width})};
  parallel_for(height, [&](Index y) {
    for (Index x = 0; x < width; ++x) {
      scene.disparity(y, x) =
          static_cast<float>(trace(layers, static_cast<double>(x), static_cast<double>(y), false).disparity);
    }
  });
  return scene;
}

}  // namespace agd::stereo
