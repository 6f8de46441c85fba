#pragma once

#include "agd/ops/elementary.hpp"
#include "agd/ops/reduce.hpp"

namespace agd {

struct ShiftedExp {
  template <class T>
  AGD_HOST_DEVICE T operator()(T x, T shift) const {
    return std::exp(x - shift);
  }
};
struct SoftmaxGradient {
  template <class T>
  AGD_HOST_DEVICE T operator()(T dy, T y, T mean_dy) const {
    return y * (dy - mean_dy);
  }
};

/// exp(x) / Σ exp(x) along one axis. The largest element is subtracted first, so nothing overflows.
template <std::floating_point T, class Device>
Tensor<T, Device> softmax(const Tensor<T, Device>& x, int axis = -1) {
  axis = x.shape().checked_axis("softmax", axis);
  const Shape kept = x.shape().with(axis, 1);
  const auto y = [&] {
    if constexpr (Tensor<T, Device>::on_cpu) {
      auto tuned = x.empty(x.shape());
      const auto kernel = [&](auto isa) { softmax_kernel(isa, around_axis(x.dense(), axis), tuned.data()); };
      if (x.count() > 0 && around_axis(tuned, axis).shape[2] >= 8 && cpu::run_tuned<T>(kernel)) return tuned;
    }
    const auto powers = map(ShiftedExp{}, x, reduce(Larger{}, kept, Identity{}, x));
    return map(Divide{}, powers, sum_to(kept, powers));
  }();
  return record(y, {x}, [y, kept](const auto& dy) {
    return Gradients{map(SoftmaxGradient{}, dy, y, reduce(Add{}, kept, Multiply{}, dy, y))};
  });
}

/// The logarithm of that, accurate even where the softmax itself would round to zero.
template <std::floating_point T, class Device>
Tensor<T, Device> log_softmax(const Tensor<T, Device>& x, int axis = -1) {
  const Shape kept = x.shape().with(x.shape().checked_axis("log_softmax", axis), 1);
  const auto shifted = x - reduce(Larger{}, kept, Identity{}, x);
  return shifted - log(sum(exp(shifted), {axis}, true));
}

}  // namespace agd
