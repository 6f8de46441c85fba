#pragma once

#include <cmath>

#include "agd/ops/arithmetic.hpp"
#include "agd/ops/cast.hpp"

namespace agd {

struct NonZero {
  template <class T>
  AGD_HOST_DEVICE T operator()(T x) const {
    return x != 0 ? 1 : 0;
  }
};
struct MaskedLength {
  template <class T>
  AGD_HOST_DEVICE T operator()(T squares, T known) const {
    return known > 0 ? std::sqrt(squares) : 0;
  }
};

/// 1 where a flow, [N, 2, …], is not exactly (0, 0), and else 0: [N, 1, …].
template <class Tensor>
Tensor known_flow(const Tensor& truth) {
  return map(NonZero{}, reduce(Add{}, truth.shape().with(1, 1), NonZero{}, truth));
}

/// The mean distance between two flows, [N, 2, …], over the places whose truth is not (0, 0), or 0 if there are none.
/// No gradient flows to `truth`.
template <class T, class Device>
Tensor<Wide<T>, Device> end_point_error(const Tensor<T, Device>& flow, const Tensor<Wide<T>, Device>& truth) {
  require(flow.rank() >= 2 && flow.size(1) == 2 && flow.shape() == truth.shape(), "end_point_error: the flow ",
          flow.shape(), " and the truth ", truth.shape(), " must have one shape, [N, 2, …]");
  const auto wide = cast<Wide<T>>(flow), miss = map(Subtract{}, wide, truth);
  const auto known = known_flow(truth), count = sum_to({}, known);
  const auto lengths = map(MaskedLength{}, reduce(Add{}, known.shape(), Square{}, miss), known);
  return record(map(DivideOrZero{}, sum_to({}, lengths), count), {wide}, [=](const auto& dy) {
    return Gradients{miss * map(DivideOrZero{}, map(DivideOrZero{}, dy, count), lengths)};
  });
}

}  // namespace agd
