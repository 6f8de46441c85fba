#pragma once

// Judges whether truth belongs to its images, by warping one view onto the other.

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "agd/core/float_bits.hpp"
#include "agd/core/indices.hpp"
#include "agd/stereo/pair.hpp"

namespace agd::stereo {
namespace fitting {

/// Whether the brightness rises or falls along the row, from −1 to 1. That is the same under any exposure.
inline Tensor<float> slopes(const Tensor<float>& image) {
  auto slope = Tensor<float>::zeros({image.size(0), image.size(1)});
  for (const auto [y, x] : indices<2>({image.size(0), std::max<Index>(0, image.size(1) - 2)})) {
    float before = 0, after = 0;
    for (int c = 0; c < 3; ++c) {
      before += image(y, x, c);
      after += image(y, x + 2, c);
    }
    slope(y, x + 1) = (after - before) / (std::abs(after - before) + 0.02F * (after + before) + 1e-6F);
  }
  return slope;
}

/// The correlation of `own` at x with `other` at x − scale · truth, less what chance could give on so few pixels.
inline double agreement(const Tensor<float>& own, const Tensor<float>& other, const View<float>& truth, double scale) {
  const Index height = own.size(0), width = own.size(1), row_step = divide_up(height, 128);
  double product = 0, own_energy = 0, other_energy = 0, pixels = 0;
  for (Index y = row_step / 2; y < height; y += row_step) {
    for (Index x = 0; x < width; ++x) {
      if (!is_finite(truth(y, x))) continue;
      const double at = static_cast<double>(x) - scale * truth(y, x);
      if (at < 0 || at >= static_cast<double>(width - 1)) continue;
      const auto column = static_cast<Index>(at);
      const double a = own(y, x), before = other(y, column);
      const double b = before + (at - static_cast<double>(column)) * (other(y, column + 1) - before);
      product += a * b;
      own_energy += a * a;
      other_energy += b * b;
      pixels += 1;
    }
  }
  return own_energy * other_energy > 0 ? product / std::sqrt(own_energy * other_energy) - 3 / std::sqrt(pixels) : 0;
}

}  // namespace fitting

struct TruthFit {
  double agreement;   ///< Near 0 for unrelated truth, and 1 at most.
  std::string fault;  ///< Empty if the truth fits.
};

/// Tries the truth as it is and as it would be after each common mistake.
inline TruthFit judge_truth(const Pair& pair) {
  // True pairs of the public sets reach 0.38 or more, and truth that is unrelated stays near 0.
  constexpr double least_agreement = 0.15, convincing = 0.3, margin = 0.03;
  const Tensor<float> left = fitting::slopes(pair.left), right = fitting::slopes(pair.right);
  const View<float> truth = pair.disparity.view();
  TruthFit fit{fitting::agreement(left, right, truth, 1), ""};
  if (fit.agreement < least_agreement) fit.fault = "warping by it does not bring the views together";
  double best = std::max(convincing, fit.agreement + margin);
  const auto consider = [&](double agreement, const std::string& fault) {
    if (agreement <= best) return;
    best = agreement;
    fit.fault = fault;
  };
  consider(fitting::agreement(right, left, truth, -1), "it belongs to the right view");
  consider(fitting::agreement(right, left, truth, 1), "the views are swapped");
  consider(fitting::agreement(left, right, truth, -1), "its sign is wrong, or the views are swapped");
  consider(fitting::agreement(left, right, truth.flip(0), 1), "it is upside down");
  for (const int factor : {2, 3, 4, 8, 16, 100, 255, 256}) {
    consider(fitting::agreement(left, right, truth, 1.0 / factor), join("its scale is wrong: divide it by ", factor));
    consider(fitting::agreement(left, right, truth, factor), join("its scale is wrong: multiply it by ", factor));
  }
  return fit;
}

}  // namespace agd::stereo
