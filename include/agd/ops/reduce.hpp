#pragma once

// Reductions over the given axes, or over all if none is given. Reduced axes vanish unless `keep_axes` is set.

#include <cmath>
#include <limits>

#include "agd/ops/arithmetic.hpp"
#include "agd/ops/layout.hpp"

namespace agd {

/// The shape after a reduction: with its reduced axes as 1, and as it is handed back.
struct Reduced {
  Shape kept, result;

  Reduced(const char* op, const Shape& shape, const Shape& axes, bool keep_axes) : kept(shape) {
    unsigned reduced = axes.rank() == 0 ? ~0U : 0;
    for (const Index axis : axes) reduced |= 1U << shape.checked_axis(op, axis);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if ((reduced >> axis & 1) != 0) kept[axis] = 1;
      if ((reduced >> axis & 1) == 0 || keep_axes) result.push_back(kept[axis]);
    }
  }
};

/// The sum, divided by `terms`. With bf16, only the result is rounded.
template <class T, class Device>
Tensor<T, Device> sum_over(const Tensor<T, Device>& x, const Reduced& shapes, Index terms) {
  const auto share = [terms](const auto& total) { return terms == 1 ? total : total / Wide<T>(terms); };
  const auto total = [&] {
    const NoTape no_tape;
    return share(reduce(Add{}, shapes.kept, Identity{}, x)).template as<T>();
  };
  const auto y = record(total(), {x},
                        [=, shape = x.shape()](const auto& dy) { return Gradients{broadcast_to(share(dy), shape)}; });
  return reshape(y, shapes.result);
}

template <class T, class Device>
Tensor<T, Device> sum(const Tensor<T, Device>& x, const Shape& axes = {}, bool keep_axes = false) {
  return sum_over(x, Reduced("sum", x.shape(), axes, keep_axes), 1);
}

template <class T, class Device>
Tensor<T, Device> mean(const Tensor<T, Device>& x, const Shape& axes = {}, bool keep_axes = false) {
  const Reduced shapes("mean", x.shape(), axes, keep_axes);
  require(x.count() > 0, "mean: the shape ", x.shape(), " has no elements");
  return sum_over(x, shapes, x.count() / shapes.kept.count());
}

struct Larger {  // A NaN wins, so that it is not hidden.
  template <class T>
  static constexpr T identity =
      std::numeric_limits<T>::has_infinity ? -std::numeric_limits<T>::infinity() : std::numeric_limits<T>::lowest();
  template <class T>
  AGD_HOST_DEVICE T operator()(T a, T b) const {
    return a > b || std::isnan(a) ? a : b;
  }
};
struct Equal {
  template <class T>
  AGD_HOST_DEVICE T operator()(T a, T b) const {
    return T(a == b);
  }
};

/// The largest element. Equal ones share the gradient.
template <class T, class Device>
Tensor<T, Device> max(const Tensor<T, Device>& x, const Shape& axes = {}, bool keep_axes = false) {
  const Reduced shapes("max", x.shape(), axes, keep_axes);
  require(x.count() > 0, "max: the shape ", x.shape(), " has no elements");
  const auto y = reduce(Larger{}, shapes.kept, Identity{}, x).template as<T>();
  const auto backward = [x, y](const auto& dy) {
    const auto winners = map(Equal{}, x, y);
    return Gradients{winners * (dy / sum_to(y.shape(), winners))};
  };
  return reshape(record(y, {x}, backward), shapes.result);
}

template <class T, class Device>
Tensor<T, Device> min(const Tensor<T, Device>& x, const Shape& axes = {}, bool keep_axes = false) {
  return -max(-x, axes, keep_axes);
}

}  // namespace agd
