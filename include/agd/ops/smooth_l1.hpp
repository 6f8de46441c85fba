#pragma once

#include <algorithm>
#include <cmath>

#include "agd/ops/arithmetic.hpp"

namespace agd {

/// Ground truth counts where it lies strictly between 0 and the limit. Infinity and NaN, which mean unknown, do not.
template <class T>
struct KnownTruth {
  T limit;
  AGD_HOST_DEVICE T operator()(T truth) const { return truth > 0 && truth < limit ? 1 : 0; }
};

struct MaskedDistance {
  template <class T>
  AGD_HOST_DEVICE T operator()(T estimate, T truth, T known) const {
    return known > 0 ? std::abs(estimate - truth) : 0;
  }
};
struct MaskedSmoothL1 {  // e²/2 within one pixel, |e| − 1/2 beyond
  template <class T>
  AGD_HOST_DEVICE T operator()(T estimate, T truth, T known) const {
    const T e = MaskedDistance{}(estimate, truth, known);
    return e < 1 ? e * e / 2 : e - T(0.5);
  }
};
struct MaskedSmoothL1Gradient {
  template <class T>
  AGD_HOST_DEVICE T operator()(T estimate, T truth, T known, T dy) const {
    return known > 0 ? dy * std::clamp(estimate - truth, T(-1), T(1)) : 0;
  }
};

/// The mean smooth L1 error over the pixels with 0 < truth < limit, or 0 if there are none. No gradient flows to
/// `truth`.
template <std::floating_point T, class Device>
Tensor<T, Device> masked_smooth_l1(const Tensor<T, Device>& estimate, const Tensor<T, Device>& truth, Scalar<T> limit) {
  require(estimate.shape() == truth.shape(), "masked_smooth_l1: the estimate is ", estimate.shape(),
          " but the truth is ", truth.shape(), "; if the images were padded, crop the estimate first");
  const auto known = map(KnownTruth<T>{limit}, truth), count = sum_to({}, known);
  const auto total = reduce(Add{}, {}, MaskedSmoothL1{}, estimate, truth, known);
  return record(map(DivideOrZero{}, total, count), {estimate}, [=](const auto& dy) {
    return Gradients{map(MaskedSmoothL1Gradient{}, estimate, truth, known, map(DivideOrZero{}, dy, count))};
  });
}

}  // namespace agd
