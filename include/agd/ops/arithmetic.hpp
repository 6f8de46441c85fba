#pragma once

// +, −, × and ÷ between tensors, which broadcast, and with numbers.

#include <type_traits>

#include "agd/autodiff/tape.hpp"

namespace agd {

struct Subtract {
  template <class T>
  AGD_HOST_DEVICE T operator()(T a, T b) const {
    return a - b;
  }
};
struct Multiply {
  template <class T>
  AGD_HOST_DEVICE T operator()(T a, T b) const {
    return a * b;
  }
};
struct Divide {
  template <class T>
  AGD_HOST_DEVICE T operator()(T a, T b) const {
    return a / b;
  }
};
struct DivideOrZero {  // For a mean of what may be no terms.
  template <class T>
  AGD_HOST_DEVICE T operator()(T total, T count) const {
    return count > 0 ? total / count : 0;
  }
};
struct DivisorGradient {
  template <class T>
  AGD_HOST_DEVICE T operator()(T dy, T y, T b) const {
    return -dy * y / b;
  }
};

template <class T>
struct Affine {
  T scale, offset;
  AGD_HOST_DEVICE T operator()(T x) const { return x * scale + offset; }
};

/// A number beside a tensor, converted to the type that the tensor computes in.
template <class T>
using Scalar = Wide<T>;

/// `x · scale + offset`.
template <class T, class Device>
Tensor<T, Device> affine(const Tensor<T, Device>& x, Scalar<T> scale, Scalar<T> offset) {
  return record(map(Affine<Wide<T>>{scale, offset}, x), {x}, [scale](const auto& dy) {
    return Gradients{map(Affine<Wide<T>>{scale, 0}, dy)};
  });
}

template <class T, class Device>
Tensor<T, Device> operator+(const Tensor<T, Device>& a, const Tensor<T, Device>& b) {
  common_shape("add", a, b);
  return record(map(Add{}, a, b), {a, b}, [a = a.shape(), b = b.shape()](const auto& dy) {
    return Gradients{sum_to(a, dy), sum_to(b, dy)};
  });
}

template <class T, class Device>
Tensor<T, Device> operator-(const Tensor<T, Device>& a, const Tensor<T, Device>& b) {
  common_shape("subtract", a, b);
  return record(map(Subtract{}, a, b), {a, b}, [a = a.shape(), b = b.shape()](const auto& dy) {
    return Gradients{sum_to(a, dy), affine(sum_to(b, dy), -1, 0)};
  });
}

template <class T, class Device>
Tensor<T, Device> operator*(const Tensor<T, Device>& a, const Tensor<T, Device>& b) {
  common_shape("multiply", a, b);
  return record(map(Multiply{}, a, b), {a, b}, [a, b](const Tensor<T, Device>& dy, const Wanted& wanted) {
    return Gradients{wanted[0] ? sum_to(a.shape(), map(Multiply{}, dy, b)) : AnyTensor(),
                     wanted[1] ? sum_to(b.shape(), map(Multiply{}, dy, a)) : AnyTensor()};
  });
}

template <class T, class Device>
Tensor<T, Device> operator/(const Tensor<T, Device>& a, const Tensor<T, Device>& b) {
  common_shape("divide", a, b);
  const auto y = map(Divide{}, a, b);
  return record(y, {a, b}, [a = a.shape(), b, y](const auto& dy) {
    return Gradients{sum_to(a, map(Divide{}, dy, b)), sum_to(b.shape(), map(DivisorGradient{}, dy, y, b))};
  });
}

// clang-format off
template <class T, class D> Tensor<T, D> operator-(const Tensor<T, D>& x) { return affine(x, -1, 0); }
template <class T, class D> Tensor<T, D> operator+(const Tensor<T, D>& x, Scalar<T> s) { return affine(x, 1, s); }
template <class T, class D> Tensor<T, D> operator+(Scalar<T> s, const Tensor<T, D>& x) { return affine(x, 1, s); }
template <class T, class D> Tensor<T, D> operator-(const Tensor<T, D>& x, Scalar<T> s) { return affine(x, 1, -s); }
template <class T, class D> Tensor<T, D> operator-(Scalar<T> s, const Tensor<T, D>& x) { return affine(x, -1, s); }
template <class T, class D> Tensor<T, D> operator*(const Tensor<T, D>& x, Scalar<T> s) { return affine(x, s, 0); }
template <class T, class D> Tensor<T, D> operator*(Scalar<T> s, const Tensor<T, D>& x) { return affine(x, s, 0); }
template <class T, class D> Tensor<T, D> operator/(const Tensor<T, D>& x, Scalar<T> s) { return x / x.full({}, s); }
template <class T, class D> Tensor<T, D> operator/(Scalar<T> s, const Tensor<T, D>& x) { return x.full({}, s) / x; }
// clang-format on

}  // namespace agd
