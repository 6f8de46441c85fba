#pragma once

#include "agd/autodiff/tape.hpp"

namespace agd {

struct Relu {
  template <class T>
  AGD_HOST_DEVICE T operator()(T x) const {
    return x < 0 ? T(0) : x;
  }
};
struct ReluGradient {  // From the output, which the next layer keeps anyway.
  template <class T>
  AGD_HOST_DEVICE T operator()(T dy, T y) const {
    return y > 0 ? dy : T(0);
  }
};

template <class T, class Device>
Tensor<T, Device> relu(const Tensor<T, Device>& x) {
  const auto y = map(Relu{}, x);
  return record(y, {x}, [y](const auto& dy) { return Gradients{map(ReluGradient{}, dy, y)}; });
}

}  // namespace agd
