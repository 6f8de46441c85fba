#pragma once

#include "agd/nn/conv_norm.hpp"
#include "agd/ops/cast.hpp"
#include "agd/ops/softmax.hpp"

namespace agd::nn {

/// Each cell and its eight neighbours, with the border repeated: [N, h, w] → [N, h, w, 9].
template <class Tensor>
Tensor neighbourhoods(const Tensor& cells) {
  const auto with_neighbours = [](const Tensor& x, int axis) {
    const Index n = x.size(axis);
    const Tensor padded = pad_with_border(x, axis, 1, 1);
    return concat({slice(padded, axis, 0, n), x, slice(padded, axis, 2, n + 2)}, 3);
  };
  return with_neighbours(with_neighbours(reshape(cells, {cells.size(0), cells.size(1), cells.size(2), 1}), 2), 1);
}

/// Enlarges a map four times. Each pixel is a blend of the nine cells around it, in shares that a small network reads
/// from the image, from the steps between the cells and from their confidence.
template <class Tensor>
struct GuidedUpsampling : Module<Tensor> {
  using T = typename Tensor::Element;
  static constexpr Index inputs = 64;  ///< 48 of the image, 9 steps and the confidence, padded to whole vectors.
  ConvNorm2d<Tensor> conv1, conv2;
  Conv2d<Tensor> shares;

  explicit GuidedUpsampling(Index width)
      : conv1(inputs, width), conv2(width, width), shares(width, 9 * 16, {.kernel = 1, .bias = true}) {}

  /// From `disparity` and `confidence`, [N, h, w], and `image`, [N, 4h, 4w, 3], to [N, 4h, 4w].
  template <class Stored = T>
  Tensor enlarge(const Tensor& disparity, const Tensor& confidence, const Tensor& image) const {
    const Index n = disparity.size(0), h = disparity.size(1), w = disparity.size(2);
    const Tensor around = neighbourhoods(disparity);
    const auto patches =
        reshape(permute(reshape(cast<Stored>(image), {n, h, 4, w, 12}), {0, 1, 3, 2, 4}), {n, h, w, 48});
    const Tensor steps = tanh((around - reshape(disparity, {n, h, w, 1})).detached() / T(4));
    const Tensor clues = concat({steps, reshape(confidence, {n, h, w, 1}), Tensor::zeros({n, h, w, 6})}, 3);
    const auto hidden = conv2(conv1(concat({patches, cast<Stored>(clues)}, 3), {.relu = true}), {.relu = true});
    const Tensor blend = softmax(reshape(cast<T>(shares(hidden)), {-1, 9, 16}), 1);
    const Tensor pixels = sum(blend * reshape(around, {-1, 9, 1}), {1});
    return reshape(permute(reshape(pixels, {n, h, w, 4, 4}), {0, 1, 3, 2, 4}), {n, 4 * h, 4 * w});
  }

  void list(Inventory<Tensor>& all) const override {
    all.add("conv1", conv1);
    all.add("conv2", conv2);
    all.add("shares", shares);
  }
};

}  // namespace agd::nn
