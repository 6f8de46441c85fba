#pragma once

#include "agd/ops/conv.hpp"

namespace agd {

/// `x · wᵀ + bias + add`, from […, in] to […, out], with weights [out, in]. The last two may be left out. It runs as a
/// 1×1 convolution over one long row of pixels, so with bf16 activations the weights stay `float`.
template <class T, class Device>
Tensor<T, Device> linear(const Tensor<T, Device>& x, const Tensor<Wide<T>, Device>& w,
                         const Tensor<Wide<T>, Device>& bias = {}, const Tensor<T, Device>& add = {}) {
  require(w.rank() == 2 && x.rank() > 0 && x.size(-1) == w.size(1) && x.count() > 0, "linear: the input ", x.shape(),
          " does not fit the weights ", w.shape(), "; they must be […, in] and [out, in]");
  const Shape outputs{w.size(0)}, result = x.shape().with(-1, outputs[0]), filter{outputs[0], 1, 1, w.size(1)};
  require(!bias.defined() || bias.shape() == outputs, "linear: the bias ", bias.shape(), " does not fit the weights ",
          w.shape());
  require(!add.defined() || add.shape() == result, "linear: cannot add ", add.shape(), " to ", result);
  const auto row = [](const Tensor<T, Device>& any) {
    return any.dense_as({1, 1, any.count() / any.size(-1), any.size(-1)});
  };
  const ConvPlan<Tensor<T, Device>> plan({1, 1, x.count() / w.size(1), w.size(1)}, filter, {});
  const auto y = x.empty(result);
  plan.forward(row(x), w.dense_as(filter), {.bias = bias.dense().data(), .add = add.dense().data()}, row(y));
  const auto backward = [=, shape = x.shape(), input = saved(x)](const Tensor<T, Device>& dy, const Wanted& wanted) {
    const auto d_row = row(dy);
    const AnyTensor dw =
        wanted[1] ? plan.weight_gradient(row(input()), d_row, filter).dense_as(w.shape()) : AnyTensor();
    return Gradients{wanted[0] ? plan.input_gradient(d_row, w.dense_as(filter)).dense_as(shape) : AnyTensor(), dw,
                     wanted[2] ? reduce(Add{}, outputs, Identity{}, d_row) : AnyTensor(), dy};
  };
  return record(y, {x, w, bias, add}, backward);
}

}  // namespace agd
