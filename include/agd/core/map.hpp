#pragma once

#include "agd/core/tensor.hpp"

namespace agd {

/// An absent tensor would otherwise pass for a scalar.
template <class... Tensors>
void require_defined(const char* op, const Tensors&... tensors) {
  require((tensors.defined() && ...), op, ": a tensor is undefined (default-constructed)");
}

/// The shape that all the tensors broadcast to, or an error in the name of `op`.
template <class... Tensors>
Shape common_shape(const char* op, const Tensors&... tensors) {
  require_defined(op, tensors...);
  Shape shape;
  ((shape = broadcast_shapes(op, shape, tensors.shape())), ...);
  return shape;
}

/// A dense tensor as [outer, axis, inner].
template <class T, class Device>
View<T> around_axis(const Tensor<T, Device>& x, int axis) {
  return {x.data(), {x.shape().axes(0, axis).count(), x.size(axis), x.shape().axes(axis + 1, x.rank()).count()}};
}

template <class F>
struct Store {
  F f;
  template <class Out, class... In>
  AGD_HOST_DEVICE void operator()(Out& out, const In&... in) const {
    out = static_cast<Out>(f(Wide<In>(in)...));
  }
};

/// `f` of each element of the tensors, which broadcast. The result has the first one's type and is not recorded.
template <class F, class T, class Device, class... Rest>
Tensor<T, Device> map(F f, const Tensor<T, Device>& first, const Tensor<Rest, Device>&... rest) {
  const Shape shape = common_shape("map", first, rest...);
  auto result = Tensor<T, Device>::empty(shape);
  for_each(Device{}, Store<F>{f}, result.view(), first.view().broadcast_to(shape), rest.view().broadcast_to(shape)...);
  return result;
}

/// The same with N results, which `f` takes by reference before the elements.
template <std::size_t N, class F, class Tensor, class... Rest>
std::array<Tensor, N> map_to(F f, const Tensor& first, const Rest&... rest) {
  const Shape shape = common_shape("map_to", first, rest...);
  std::array<Tensor, N> results;
  for (Tensor& result : results) result = Tensor::empty(shape);
  const auto run = [&](const auto&... out) {
    for_each(Tensor::device, f, out.view()..., first.view().broadcast_to(shape), rest.view().broadcast_to(shape)...);
  };
  std::apply(run, results);
  return results;
}

struct Identity {
  template <class T>
  AGD_HOST_DEVICE T operator()(T x) const {
    return x;
  }
};

struct Square {
  template <class T>
  AGD_HOST_DEVICE T operator()(T x) const {
    return x * x;
  }
};

template <int Power>
struct Deviation {
  template <class T>
  AGD_HOST_DEVICE T operator()(T x, T centre) const {
    return Power == 2 ? (x - centre) * (x - centre) : x - centre;
  }
};

struct Add {
  template <class T>
  static constexpr T identity = T(0);
  template <class T>
  AGD_HOST_DEVICE T operator()(T a, T b) const {
    return a + b;
  }
};

/// Folds `f` of the tensors' elements down to the shape `kept`, which must broadcast to theirs. Not recorded.
template <class Fold, class F, class T, class Device, class... Rest>
Tensor<Wide<T>, Device> reduce(Fold combine, const Shape& kept, F f, const Tensor<T, Device>& first,
                               const Tensor<Rest, Device>&... rest) {
  const Shape shape = common_shape("reduce", first, rest...);
  auto result = Tensor<Wide<T>, Device>::empty(kept);
  fold(Device{}, combine, result.view(), shape, f, first.view().broadcast_to(shape),
       rest.view().broadcast_to(shape)...);
  return result;
}

/// Sums over the axes that broadcasting `shape` would stretch, which is the gradient of broadcasting.
template <class T, class Device>
Tensor<T, Device> sum_to(const Shape& shape, const Tensor<T, Device>& x) {
  return x.shape() == shape ? x : reduce(Add{}, shape, Identity{}, x).template as<T>();
}

}  // namespace agd
