#pragma once

// A loss on the whole distribution over disparities. The paper's loss sees only its mean, which says little about
// where the match is while the distribution is still flat; with this one, short runs learn much faster.

#include <vector>

#include "agd/models/agdnet.hpp"

namespace agd::stereo {

/// How much of one pixel's truth falls on disparity k, of those that are `spacing` apart: a triangle that reaches
/// `reach` pixels to each side.
struct TruthShare {
  float spacing, reach;

  template <class T>
  AGD_HOST_DEVICE T operator()(T truth, T known, T k) const {
    const T distance = std::abs(truth - spacing * k);
    return known > 0 && distance < reach ? (reach - distance) * spacing / (reach * reach) : 0;
  }
};

/// Each head's cross-entropy against the truth in each 4×4 cell, weighted as in the paper's loss. The sizes of
/// `truth`, [N, H, W], and `range` must be multiples of 16.
template <class Tensor>
Tensor distribution_loss(const std::vector<agdnet::Estimate<Tensor>>& estimates, const Tensor& truth, Index range,
                         const agdnet::Config& config = {}) {
  using T = typename Tensor::Element;
  require(!estimates.empty() && truth.rank() == 3,
          "distribution_loss: it needs estimates, and truth of shape [N, H, W]");
  const Index batch = truth.size(0), rows = truth.size(1) / 4, columns = truth.size(2) / 4;
  require(estimates[0].scores.shape() == Shape{batch, range / 4, rows, columns} &&
              truth.count() == batch * rows * columns * 16,
          "distribution_loss: the scores ", estimates[0].scores.shape(), " are not a quarter of the truth ",
          truth.shape(), " and the range ", range);
  const Tensor cells =
      reshape(permute(reshape(truth, {batch, rows, 4, columns, 4}), {0, 2, 4, 1, 3}), {batch, 1, 16, -1});
  // The soft-argmin sees every whole disparity, and the peak's expectation only the levels.
  const bool by_levels = config.guide_width != 0;
  const Index count = by_levels ? range / 4 : range;
  const TruthShare share = by_levels ? TruthShare{4, 4} : TruthShare{1, 2};
  const Tensor known = map(KnownTruth<T>{T(range)}, cells), disparities = reshape(Tensor::arange(count), {-1, 1, 1});
  const Tensor shares = reduce(Add{}, {batch, count, 1, rows * columns}, share, cells, known, disparities);
  const Tensor target = reshape(map(DivideOrZero{}, shares, sum_to({}, known)), {batch, count, rows, columns});

  Tensor total = Tensor::zeros({});
  for (std::size_t i = 0; i < estimates.size(); ++i) {
    const Tensor log_p = log_softmax(upsample(estimates[i].scores, target.shape(), config.align_corners), 1);
    total = total - T(agdnet::head_weight(i, estimates.size())) * sum(target * log_p);
  }
  return total;
}

}  // namespace agd::stereo
