#pragma once

// Functions of one element. Each functor gives the value and, from the input x and the output y, the slope.

#include <cmath>

#include "agd/autodiff/tape.hpp"

namespace agd {

template <class F>
struct ChainRule {
  F f;
  template <class T>
  AGD_HOST_DEVICE T operator()(T dy, T x, T y) const {
    return dy * f.slope(x, y);
  }
};

/// Applies such a functor to each element, with its gradient.
template <class F, class T, class Device>
Tensor<T, Device> elementwise(F f, const Tensor<T, Device>& x) {
  const auto y = map(f, x);
  return record(y, {x}, [f, x, y](const auto& dy) { return Gradients{map(ChainRule<F>{f}, dy, x, y)}; });
}

struct Exp {
  template <class T>
  AGD_HOST_DEVICE T operator()(T x) const {
    return std::exp(x);
  }
  template <class T>
  AGD_HOST_DEVICE T slope(T, T y) const {
    return y;
  }
};
struct Log {
  template <class T>
  AGD_HOST_DEVICE T operator()(T x) const {
    return std::log(x);
  }
  template <class T>
  AGD_HOST_DEVICE T slope(T x, T) const {
    return 1 / x;
  }
};
struct Sqrt {
  template <class T>
  AGD_HOST_DEVICE T operator()(T x) const {
    return std::sqrt(x);
  }
  template <class T>
  AGD_HOST_DEVICE T slope(T, T y) const {
    return 1 / (2 * y);
  }
};
struct Abs {
  template <class T>
  AGD_HOST_DEVICE T operator()(T x) const {
    return std::abs(x);
  }
  template <class T>
  AGD_HOST_DEVICE T slope(T x, T) const {
    return T(x > 0) - T(x < 0);
  }
};
struct Tanh {
  template <class T>
  AGD_HOST_DEVICE T operator()(T x) const {
    if constexpr (std::is_same_v<T, double>) return std::tanh(x);
    // Far quicker than that. The plain formula would cancel near 0, where Lambert's continued fraction does not.
    const T square = x * x;
    return square < T(0.6) ? x * (945 + square * (105 + square)) / (945 + square * (420 + 15 * square))
                           : 1 - 2 / (std::exp(2 * std::clamp(x, T(-20), T(20))) + 1);
  }
  template <class T>
  AGD_HOST_DEVICE T slope(T, T y) const {
    return 1 - y * y;
  }
};

// clang-format off
template <class T, class D> Tensor<T, D> exp(const Tensor<T, D>& x) { return elementwise(Exp{}, x); }
template <class T, class D> Tensor<T, D> log(const Tensor<T, D>& x) { return elementwise(Log{}, x); }
template <class T, class D> Tensor<T, D> sqrt(const Tensor<T, D>& x) { return elementwise(Sqrt{}, x); }
template <class T, class D> Tensor<T, D> abs(const Tensor<T, D>& x) { return elementwise(Abs{}, x); }
template <class T, class D> Tensor<T, D> tanh(const Tensor<T, D>& x) { return elementwise(Tanh{}, x); }
// clang-format on

}  // namespace agd
