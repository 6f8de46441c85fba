#pragma once

#include "agd/nn/batch_norm.hpp"
#include "agd/nn/conv.hpp"

namespace agd::nn {

/// In inference, batch norm is a scale and a bias for each channel.
struct FoldNorm {
  template <class T>
  AGD_HOST_DEVICE void operator()(T& scale, T& bias, T mean, T variance, T weight, T shift) const {
    scale = weight * inverse_deviation(variance);
    bias = shift - mean * scale;
  }
};

/// A convolution and its batch norm. In inference they run as one kernel, together with the sum and the ReLU.
template <class Tensor, int Axes>
struct ConvNorm : Module<Tensor> {
  Conv<Tensor, Axes> conv;
  BatchNorm<Tensor> norm;

  ConvNorm(Index in, Index out, const ConvSettings& settings = {}) : conv(in, out, settings), norm(out) {}

  template <class X>
  X operator()(const X& x, Then<X> then = {}) const {
    if (recording()) return norm(conv(x), then);
    const Timed timed({"conv", conv.weight.data()});
    const ConvPlan<X> plan(x.shape(), conv.weight.shape(), conv.options);
    require(!then.add.defined() || then.add.shape() == plan.output_shape(), "conv: cannot add ", then.add.shape(),
            " to the output ", plan.output_shape());
    const Tensor mean = conv.bias.defined() ? norm.running.mean - conv.bias : norm.running.mean;
    const auto [scale, bias] = map_to<2>(FoldNorm{}, mean, norm.running.variance, norm.weight, norm.bias);
    // An addend that nobody else holds is overwritten by the result, which saves a whole volume. cuDNN does not
    // promise that a graph can.
    const bool in_place = X::on_cpu && then.add.is_sole_owner() && then.add.view().is_dense();
    const X add = then.add.dense(), y = in_place ? add.detached() : X::empty(plan.output_shape());
    return plan.forward(x, conv.weight, {scale.data(), bias.data(), add.data(), then.relu}, y);
  }

  void list(Inventory<Tensor>& all) const override {
    all.add("0", conv);
    all.add("1", norm);
  }
};

template <class Tensor>
using ConvNorm2d = ConvNorm<Tensor, 2>;
template <class Tensor>
using ConvNorm3d = ConvNorm<Tensor, 3>;

}  // namespace agd::nn
