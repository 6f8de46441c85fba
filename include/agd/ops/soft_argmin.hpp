#pragma once

#include <cmath>
#include <vector>

#include "agd/core/indices.hpp"
#include "agd/cpu/dispatch.hpp"
#include "agd/ops/layout.hpp"
#include "agd/ops/upsample.hpp"

namespace agd {

/// One pixel's probability of each disparity: the softmax of its [N, levels, pixels] scores, interpolated.
template <class T>
std::vector<T> disparity_probabilities(const View<const T>& scores, const Interpolation& levels, Index n, Index pixel) {
  std::vector<T> p(levels.outputs);
  for (Index k = 0; k < levels.outputs; ++k) {
    const auto [low, high, weight] = levels[k];
    p[k] = std::lerp(scores(n, low, pixel), scores(n, high, pixel), static_cast<T>(weight));
  }
  const T peak = *std::max_element(p.begin(), p.end());
  T sum = 0;
  for (T& value : p) sum += value = std::exp(value - peak);
  for (T& value : p) value /= sum;
  return p;
}

template <class T>
T expectation(const std::vector<T>& p) {
  T sum = 0;
  for (std::size_t k = 0; k < p.size(); ++k) sum += static_cast<T>(k) * p[k];
  return sum;
}

/// The scores at the images' size, [N, levels, pixels]. They are sixteen times as many, so they are never kept.
template <class T>
Tensor<T> widened(const View<T>& scores, const Enlargement& axes) {
  const NoTape no_tape;
  const Shape shape{scores.shape[0], scores.shape[1], axes.rows.outputs, axes.columns.outputs};
  return reshape(upsample(Tensor<T>::borrow(scores), shape, axes.rows.align_corners), {shape[0], shape[1], -1});
}

template <class T>
void soft_argmin_forward(Cpu, const View<T>& small_scores, const Enlargement& axes, const View<T>& disparity) {
  const Tensor<T> wide = widened(small_scores, axes);
  const View<const T> scores = wide.view();
  const Interpolation& levels = axes.levels;
  if (cpu::run_tuned<T>([&](auto isa) { soft_argmin_forward(isa, scores, levels, disparity); })) return;
  for (const auto [n, pixel] : indices<2>(disparity.shape)) {
    disparity(n, pixel) = expectation(disparity_probabilities(scores, levels, n, pixel));
  }
}

/// `d_scores` is the gradient of the widened scores.
template <class T>
void soft_argmin_backward(Cpu, const View<T>& small_scores, const Enlargement& axes, const Input<T>& d_disparity,
                          const View<T>& d_scores) {
  const Tensor<T> wide = widened(small_scores, axes);
  const View<const T> scores = wide.view();
  const Interpolation& levels = axes.levels;
  if (cpu::run_tuned<T>([&](auto isa) { soft_argmin_backward(isa, scores, levels, d_disparity, d_scores); })) return;
  std::fill_n(d_scores.data, d_scores.shape.count(), T(0));
  for (const auto [n, pixel] : indices<2>(d_disparity.shape)) {
    const std::vector<T> p = disparity_probabilities(scores, levels, n, pixel);
    const T disparity = expectation(p);
    for (Index k = 0; k < levels.outputs; ++k) {
      const auto [low, high, weight] = levels[k];
      const T d_score = d_disparity(n, pixel) * p[k] * (static_cast<T>(k) - disparity);
      d_scores(n, low, pixel) += static_cast<T>(1 - weight) * d_score;
      d_scores(n, high, pixel) += static_cast<T>(weight) * d_score;
    }
  }
}

/// Turns scores [N, levels, h, w] into disparities [N, H, W], where `full` is {D, H, W}: trilinear upsampling to that
/// size, a softmax over the D disparities, and its expectation. The D × H × W volume is never stored.
template <std::floating_point T, class Device>
Tensor<T, Device> soft_argmin(const Tensor<T, Device>& scores, const Shape& full, bool align_corners = false) {
  require(scores.rank() == 4 && scores.count() > 0 && full.rank() == 3 && full.count() > 0,
          "soft_argmin: cannot enlarge the scores ", scores.shape(), " to ", full,
          "; they must be [N, levels, h, w] and [D, H, W]");
  const Timed timed({"soft-argmin"});
  const Index batch = scores.size(0), pixels = full[1] * full[2];
  const auto along = [&](int axis) { return Interpolation{scores.size(axis), full[axis - 1], align_corners}; };
  const Enlargement axes{along(1), along(2), along(3)};
  const auto dense = scores.dense(), disparity = Tensor<T, Device>::empty({batch, pixels});
  soft_argmin_forward(Device{}, dense.view(), axes, disparity.view());
  const auto backward = [=](const auto& dy) {
    const auto d_wide = dense.empty({batch, axes.levels.inputs, full[1], full[2]});
    soft_argmin_backward(Device{}, dense.view(), axes, dy.dense().view(),
                         View<T>{d_wide.data(), {batch, axes.levels.inputs, pixels}});
    return Gradients{upsample_gradient(upsample_gradient(d_wide, 2, axes.rows), 3, axes.columns)};
  };
  return reshape(record(disparity, {scores}, backward), {batch, full[1], full[2]});
}

}  // namespace agd
