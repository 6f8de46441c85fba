#pragma once

#include <cmath>
#include <optional>

#include "agd/nn/module.hpp"
#include "agd/ops/conv.hpp"

namespace agd::nn {

struct ConvSettings {
  Index kernel = 3, stride = 1, dilation = 1;
  std::optional<Index> padding{};  ///< By default, what keeps the size with an odd kernel, apart from the stride.
  bool transposed = false;         ///< Multiplies the size by the stride, instead of dividing it.
  bool bias = false;

  ConvOptions options() const {
    const Index reach = dilation * (kernel - 1) + 1;
    if (padding || !transposed) return {stride, padding.value_or((reach - 1) / 2), dilation, transposed};
    const Index cut = divide_up(std::max<Index>(reach - stride, 0), 2);
    return {stride, cut, dilation, transposed, stride - reach + 2 * cut};
  }
};

/// A convolution over 2 or 3 spatial axes that owns its weights.
template <class Tensor, int Axes>
struct Conv : Module<Tensor> {
  Tensor weight, bias;
  ConvOptions options;

  Conv(Index in, Index out, const ConvSettings& s = {}) : options(s.options()) {
    require(in > 0 && out > 0 && s.kernel > 0, "Conv: cannot map ", in, " channels to ", out, " with a kernel of ",
            s.kernel);
    Shape shape{s.transposed ? in : out};
    for (int axis = 0; axis < Axes; ++axis) shape.push_back(s.kernel);
    shape.push_back(s.transposed ? out : in);
    const double taps = std::pow(s.kernel, Axes), fan_out = taps * static_cast<double>(out);
    weight = s.transposed ? uniform_weights<Tensor>(shape, 1 / std::sqrt(fan_out))
                          : normal_weights<Tensor>(shape, std::sqrt(2 / fan_out));
    if (s.bias) bias = uniform_weights<Tensor>({out}, 1 / std::sqrt(taps * static_cast<double>(shape[-1])));
  }

  auto operator()(const auto& x) const {
    const Timed timed({"conv", weight.data()});
    return conv(x, weight, options, bias);
  }

  void list(Inventory<Tensor>& all) const override {
    all.parameter("weight", weight);
    all.parameter("bias", bias);
  }
};

template <class Tensor>
using Conv2d = Conv<Tensor, 2>;
template <class Tensor>
using Conv3d = Conv<Tensor, 3>;

}  // namespace agd::nn
