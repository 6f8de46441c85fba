#pragma once

#include <cmath>
#include <numbers>

#include "agd/autodiff/tape.hpp"

namespace agd {

struct Gelu {
  template <class T>
  AGD_HOST_DEVICE static T below(T x) {
    return std::erfc(-x / std::numbers::sqrt2_v<T>) / 2;
  }
  template <class T>
  AGD_HOST_DEVICE T operator()(T x) const {
    return x * below(x);
  }
  /// The gradient.
  template <class T>
  AGD_HOST_DEVICE T operator()(T x, T dy) const {
    return dy * (below(x) + x * std::exp(-x * x / 2) * T(std::numbers::inv_sqrtpi / std::numbers::sqrt2));
  }
};

/// The CPU's tuned kernel for the value or, with `dy`, the gradient. It returns false if it has done nothing.
template <class T>
bool tuned_gelu(const T* x, const T* dy, Index count, T* out) {
  return cpu::run_tuned<T>([&](auto isa) { gelu_kernel(isa, x, dy, count, out); });
}

/// x · Φ(x), where Φ is the normal distribution: the exact GELU, not the one from tanh.
template <class T, class Device>
Tensor<T, Device> gelu(const Tensor<T, Device>& x) {
  require_defined("gelu", x);
  const auto apply = [in = x.dense()](const Tensor<T, Device>& dy = {}) {
    if constexpr (Tensor<T, Device>::on_cpu) {
      if (auto out = in.empty(in.shape()); tuned_gelu(in.data(), dy.dense().data(), in.count(), out.data())) return out;
    }
    return dy.defined() ? map(Gelu{}, in, dy) : map(Gelu{}, in);
  };
  auto y = record(apply(), {x}, [apply](const auto& dy) { return Gradients{apply(dy)}; });
  offer_remake(y, apply);
  return y;
}

}  // namespace agd
