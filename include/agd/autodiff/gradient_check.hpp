#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <vector>

#include "agd/autodiff/tape.hpp"
#include "agd/core/float_bits.hpp"
#include "agd/core/random.hpp"

namespace agd {

/// The largest disagreement between the tape and central differences, relative to the gradient where that exceeds 1.
/// A right gradient gives about 10⁻⁸. `f` computes a tensor of any shape from `inputs`, which must be dense; they are
/// nudged in place and put back.
inline double gradient_error(const std::function<Tensor<double>()>& f, const std::vector<Tensor<double>>& inputs) {
  constexpr double step = 1e-6;
  constexpr Index samples = 64;  // Of each input, at most.
  Tape tape;
  const Tensor<double> y = f();
  // Unequal weights, because a plain sum hides errors such as those of a softmax or a permutation.
  const auto weights = Random(0).normal<Tensor<double>>(y.shape());
  const auto gradients = tape.gradients(y, inputs, weights);
  const auto value_with = [&](double& element, double value) {
    const Scoped nudged(element, value);
    const Tape discarded;  // Layers must still behave as they do in training.
    return reduce(Add{}, {}, std::multiplies{}, f(), weights).item();
  };

  Random random(1);
  double worst = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    require(inputs[i].view().is_dense(), "gradient_error: input ", i, " is a strided view; clone it");
    const std::vector<double> gradient = gradients[i].to_vector();
    const Index count = inputs[i].count();
    for (Index sample = 0; sample < std::min(count, samples); ++sample) {
      const Index at = count <= samples ? sample : random.integer(0, count - 1);
      double& x = inputs[i].data()[at];
      const double slope = (value_with(x, x + step) - value_with(x, x - step)) / (2 * step);
      const double error = std::abs(gradient[at] - slope) / std::max(1.0, std::abs(slope));
      worst = std::max(worst, is_finite(error) ? error : std::numeric_limits<double>::max());
    }
  }
  return worst;
}

}  // namespace agd
