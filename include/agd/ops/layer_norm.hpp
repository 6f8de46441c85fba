#pragma once

// Layer norm and L2 normalisation. Both divide each row by a length; layer norm first takes its mean away.

#include "agd/ops/arithmetic.hpp"

namespace agd {

/// One element of a normalised row, times a factor, plus a shift.
struct ScaledUnit {
  template <class T>
  AGD_HOST_DEVICE T operator()(T x, T mean, T inverse, T factor, T shift = 0) const {
    return (x - mean) * inverse * factor + shift;
  }
};

template <class T>
struct InverseLength {
  RowNorm<T> norm;
  AGD_HOST_DEVICE T operator()(T squares) const { return norm.inverse_length(squares); }
};

/// A row cannot change its own normalised mean or length, so those two directions are taken out of its gradient.
template <class T>
struct RowGradient {
  RowNorm<T> norm;
  AGD_HOST_DEVICE T operator()(T x, T mean, T inverse, T d_unit, T total, T along) const {
    return inverse * (d_unit - total * norm.mean_share - ScaledUnit{}(x, mean, inverse, along * norm.square_share));
  }
};

/// The CPU's tuned kernels do a whole row at a time. They return false if they have done nothing.
template <class T>
bool tuned_rows_forward(const Input<T>& x, const RowNorm<Wide<T>>& norm, const View<T>& y) {
  return cpu::run_tuned<T>([&](auto isa) { normalize_rows_forward(isa, x, norm, y); });
}
template <class T>
bool tuned_rows_backward(const Input<T>& x, const RowNorm<Wide<T>>& norm, const T* dy, T* dx, Tensor<Wide<T>>& sums) {
  return cpu::run_tuned<T>([&](auto isa) { sums = normalize_rows_backward(isa, x, norm, dy, dx); });
}

/// Normalises the rows of the dense matrix `x`, and keeps each one's mean and inverse length.
template <class Tensor>
struct NormalizedRows {
  using T = typename Tensor::Element;
  using W = Wide<T>;
  using Weights = typename Tensor::Widened;
  Tensor x;
  Weights scale, shift;
  RowNorm<W> norm;
  Weights mean = Weights::empty({x.size(0), 1}), inverse = Weights::empty(mean.shape());

  RowNorm<W> with_arrays() const {
    return {norm.mean_share, norm.square_share, norm.epsilon, scale.data(), shift.data(), mean.data(), inverse.data()};
  }

  Tensor forward() const {
    if constexpr (Tensor::on_cpu) {
      if (auto y = x.empty(x.shape()); tuned_rows_forward(x.view(), with_arrays(), y.view())) return y;
    }
    mean.assign(reduce(Add{}, mean.shape(), Affine<W>{norm.mean_share, 0}, x));
    inverse.assign(map(InverseLength<W>{norm}, reduce(Add{}, mean.shape(), Deviation<2>{}, x, mean)));
    return map(ScaledUnit{}, x, mean, inverse, scale, shift);
  }

  /// The gradients of x, which gets `shape`, of the scale and of the shift.
  Gradients backward(const Tensor& dy, const Shape& shape) const {
    if constexpr (Tensor::on_cpu) {
      Weights sums;
      if (auto dx = x.empty(shape); tuned_rows_backward(x.view(), with_arrays(), dy.data(), dx.data(), sums)) {
        sums = reduce(Add{}, {2, x.size(1)}, Identity{}, sums);
        return {dx, sums.viewed_at(0), sums.viewed_at(1)};
      }
    }
    const Weights slope = dy.template as<W>(), d_unit = map(Multiply{}, slope, scale);
    const Weights total = reduce(Add{}, mean.shape(), Identity{}, d_unit);
    const Weights along = reduce(Add{}, mean.shape(), ScaledUnit{}, x, mean, inverse, d_unit);
    return {map(RowGradient<W>{norm}, x, mean, inverse, d_unit, total, along).dense_as(shape),
            reduce(Add{}, scale.shape(), ScaledUnit{}, x, mean, inverse, slope),
            reduce(Add{}, scale.shape(), Identity{}, slope)};
  }
};

template <class Tensor, class Weights>
Tensor normalize_rows(const char* op, const Tensor& x, const Weights& scale, const Weights& shift,
                      const RowNorm<typename Weights::Element>& norm) {
  require(x.count() > 0 && scale.shape() == Shape{x.size(-1)} && shift.shape() == scale.shape(), op, ": ", x.shape(),
          " must have elements, and a last axis as long as the scale ", scale.shape(), " and the shift ",
          shift.shape());
  const Shape shape = x.shape(), matrix{x.count() / x.size(-1), x.size(-1)};
  const NormalizedRows<Tensor> rows{x.dense_as(matrix), scale.dense(), shift.dense(), norm};
  const auto normalized = [=] { return rows.forward().dense_as(shape); };
  Tensor y = record(normalized(), {x, scale, shift},
                    [=](const Tensor& dy) { return rows.backward(dy.dense_as(matrix), shape); });
  offer_remake(y, normalized);
  return y;
}

/// `scale · (x − mean) / √(variance + epsilon) + shift`, with the mean and the variance of the last axis.
template <class T, class Device>
Tensor<T, Device> layer_norm(const Tensor<T, Device>& x, const Tensor<Wide<T>, Device>& scale,
                             const Tensor<Wide<T>, Device>& shift, double epsilon = 1e-5) {
  const Wide<T> share = 1 / Wide<T>(std::max<Index>(scale.count(), 1));
  return normalize_rows("layer_norm", x, scale, shift, {share, share, Wide<T>(epsilon)});
}

/// `x / √(Σ x² + epsilon)` along the last axis.
template <class T, class Device>
Tensor<T, Device> l2_normalize(const Tensor<T, Device>& x, double epsilon = 1e-6) {
  using Weights = Tensor<Wide<T>, Device>;
  const Shape channels{x.size(x.shape().checked_axis("l2_normalize", -1))};
  return normalize_rows("l2_normalize", x, Weights::ones(channels), Weights::zeros(channels), {0, 1, Wide<T>(epsilon)});
}

}  // namespace agd
