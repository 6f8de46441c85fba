#pragma once

#include <cmath>

#include "agd/autodiff/tape.hpp"
#include "agd/core/indices.hpp"
#include "agd/cpu/dispatch.hpp"

namespace agd {

template <class T>
void cost_volume_forward(Cpu, const Stereo<Input<T>>& features, const Stereo<Input<T>>& extra, Index groups,
                         Matching matching, const View<T>& volume) {
  if (cpu::run_tuned<T>([&](auto isa) { cost_volume_forward(isa, features, extra, groups, matching, volume); })) return;
  const Index members = features.left.shape[3] / groups, extras = extra.left.shape[3];
  const Comparison compare{matching, members};
  std::fill_n(volume.data, volume.shape.count(), T(0));
  for (const auto [n, d, y, x] : indices<4>(volume.shape)) {
    if (x < d) continue;
    for (Index group = 0; group < groups; ++group) {
      Wide<T> sum = 0;
      for (Index c = group * members; c < (group + 1) * members; ++c) {
        sum += compare.term<Wide<T>>(features.left(n, y, x, c), features.right(n, y, x - d, c));
      }
      volume(n, d, y, x, group) = compare.result(sum);
    }
    for (Index c = 0; c < extras; ++c) {
      volume(n, d, y, x, groups + c) = extra.left(n, y, x, c);
      volume(n, d, y, x, groups + extras + c) = extra.right(n, y, x - d, c);
    }
  }
}

/// `d_features` and `d_extra` start as zeros.
template <class T>
void cost_volume_backward(Cpu, const Stereo<Input<T>>& features, Index groups, Matching matching,
                          const Input<T>& volume, const Input<T>& d_volume, const Stereo<View<Wide<T>>>& d_features,
                          const Stereo<View<Wide<T>>>& d_extra) {
  const auto tuned = [&](auto isa) {
    cost_volume_backward(isa, features, groups, matching, volume, d_volume, d_features, d_extra);
  };
  if (cpu::run_tuned<T>(tuned)) return;
  const Index members = features.left.shape[3] / groups, extras = d_extra.left.shape[3];
  const Comparison compare{matching, members};
  for (const auto [n, d, y, x] : indices<4>(volume.shape)) {
    if (x < d) continue;
    for (Index c = 0; c < groups * members; ++c) {
      const Wide<T> left = features.left(n, y, x, c), right = features.right(n, y, x - d, c);
      const auto factor = compare.factor<Wide<T>>(volume(n, d, y, x, c / members), d_volume(n, d, y, x, c / members));
      d_features.left(n, y, x, c) += factor * compare.slope(left, right);
      d_features.right(n, y, x - d, c) += factor * compare.slope(right, left);
    }
    for (Index c = 0; c < extras; ++c) {
      d_extra.left(n, y, x, c) += d_volume(n, d, y, x, groups + c);
      d_extra.right(n, y, x - d, c) += d_volume(n, d, y, x, groups + extras + c);
    }
  }
}

struct VolumeOptions {
  Index levels = 1, groups = 1;
  Matching matching = Matching::distance;
};

/// Compares left pixel x with right pixel x − d, for each level d: [N, H, W, C] → [N, levels, H, W, groups + 2 E].
/// The channels are the L2 distance or the mean product of each group of `features`, then the E `extra` channels of
/// the left view and of the right, if given. All are zero where x < d.
template <class Tensor>
Tensor cost_volume(const Stereo<Tensor>& features, const VolumeOptions& options, Stereo<Tensor> extra = {}) {
  using T = typename Tensor::Element;
  const Shape shape = features.left.shape();
  require(shape.rank() == 4 && shape.count() > 0 && features.right.shape() == shape, "cost_volume: the features ",
          shape, " and ", features.right.shape(), " must have one shape, [N, H, W, C]");
  require(options.levels > 0 && options.groups > 0 && shape[3] % options.groups == 0, "cost_volume: cannot make ",
          options.levels, " levels of ", options.groups, " equal groups from ", shape);
  if (!extra.left.defined() && !extra.right.defined()) extra.left = extra.right = Tensor::empty(shape.with(3, 0));
  const Shape extra_shape = extra.left.shape();
  require(extra_shape.rank() == 4 && extra_shape.with(3, shape[3]) == shape && extra.right.shape() == extra_shape,
          "cost_volume: the extra channels ", extra_shape, " and ", extra.right.shape(), " do not fit ", shape);

  const Timed timed({"cost volume"});
  const Tensor left = features.left.dense(), right = features.right.dense();
  const auto volume =
      Tensor::empty({shape[0], options.levels, shape[1], shape[2], options.groups + 2 * extra_shape[3]});
  cost_volume_forward<T>(Tensor::device, {left.view(), right.view()},
                         {extra.left.dense().view(), extra.right.dense().view()}, options.groups, options.matching,
                         volume.view());
  return record(volume, {features.left, features.right, extra.left, extra.right}, [=](const Tensor& dy) {
    const auto zeros = Tensor::Widened::zeros;
    const std::array d{zeros(shape), zeros(shape), zeros(extra_shape), zeros(extra_shape)};
    cost_volume_backward<T>(Tensor::device, {left.view(), right.view()}, options.groups, options.matching,
                            volume.view(), dy.dense().view(), {d[0].view(), d[1].view()}, {d[2].view(), d[3].view()});
    Gradients gradients;
    for (const auto& sums : d) gradients.push_back(sums.template as<T>());
    return gradients;
  });
}

}  // namespace agd
