#pragma once

#include "agd/ops/cast.hpp"
#include "agd/ops/softmax.hpp"

namespace agd {

/// The expected (x, y) under a softmax over a grid: [N, rows, columns, M] → [N, 2, M]. `xs` has a coordinate for each
/// column and `ys` for each row. A low temperature magnifies rounding, so bf16 scores give a `float` result.
template <class T, class Device>
Tensor<Wide<T>, Device> soft_argmax(const Tensor<T, Device>& scores, const Tensor<Wide<T>, Device>& xs,
                                    const Tensor<Wide<T>, Device>& ys, double temperature = 1) {
  require(scores.rank() == 4 && scores.count() > 0 && xs.shape() == Shape{scores.size(2)} &&
              ys.shape() == Shape{scores.size(1)} && temperature > 0,
          "soft_argmax: the scores ", scores.shape(), " must be [N, rows, columns, M], with an x for each column, not ",
          xs.shape(), ", a y for each row, not ", ys.shape(), ", and a positive temperature");
  const auto sharpened =
      reshape(cast<Wide<T>>(scores), {scores.size(0), -1, scores.size(3)}) * Wide<T>(1 / temperature);
  const auto weights = reshape(softmax(sharpened, 1), scores.shape());
  const auto expected = [&](int other_axis, const auto& places) {
    return sum(sum(weights, {other_axis}) * reshape(places, {-1, 1}), {1}, /*keep_axes=*/true);
  };
  return concat({expected(1, xs), expected(2, ys)}, 1);
}

}  // namespace agd
