#pragma once

#include <cmath>

#include "agd/nn/module.hpp"
#include "agd/ops/linear.hpp"

namespace agd::nn {

template <class Tensor>
struct Linear : Module<Tensor> {
  Tensor weight, bias;

  /// Starts as in PyTorch: uniform within ±1/√in.
  Linear(Index in, Index out)
      : weight(uniform_weights<Tensor>({out, in}, 1 / std::sqrt(in))),
        bias(uniform_weights<Tensor>({out}, 1 / std::sqrt(in))) {}

  /// Starts as in transformers: with normal weights and no bias.
  Linear(Index in, Index out, double deviation)
      : weight(normal_weights<Tensor>({out, in}, deviation)), bias(Tensor::zeros({out})) {}

  /// `add`, a shortcut, joins the result in the same pass.
  template <class X>
  X operator()(const X& x, const X& add = {}) const {
    const Timed timed({"linear", weight.data()});
    return linear(x, weight, bias, add);
  }

  void list(Inventory<Tensor>& all) const override {
    all.parameter("weight", weight);
    all.parameter("bias", bias);
  }
};

}  // namespace agd::nn
