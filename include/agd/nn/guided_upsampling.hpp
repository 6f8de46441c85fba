#pragma once

#include "agd/core/places.hpp"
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

/// Gives each pixel of a cell the blend of the cells that lie on one surface with the one that has its largest share.
/// A blend across an edge would float between two surfaces. The inner loops are over the pixels, so they vectorise.
template <class T>
struct BlendOneSurface {
  static constexpr T edge = 4;  ///< The least step between two surfaces.
  const T *shares, *around;     ///< [cells, 9, 16] and [cells, 9].
  T* pixels;                    ///< [cells, 16].

  /// Unlike `?:`, it reads both values, and so needs no branch.
  AGD_HOST_DEVICE static T pick(bool first, T a, T b) { return first ? a : b; }

  AGD_HOST_DEVICE void operator()(int row, int /*column*/) const {
    const Index cell = row;
    T largest[16]{}, leader[16]{}, kept[16], total[16]{}, sum[16]{};
    for (Index k = 9 * cell; k < 9 * cell + 9; ++k) {
      const T value = around[k], *share = shares + 16 * k;
      for (int i = 0; i < 16; ++i) leader[i] = pick(share[i] > largest[i], value, leader[i]);
      for (int i = 0; i < 16; ++i) largest[i] = pick(share[i] > largest[i], share[i], largest[i]);
    }
    for (Index k = 9 * cell; k < 9 * cell + 9; ++k) {
      const T value = around[k], *share = shares + 16 * k;
      for (int i = 0; i < 16; ++i) kept[i] = pick(std::abs(value - leader[i]) < edge, share[i], 0);
      for (int i = 0; i < 16; ++i) {
        total[i] += kept[i];
        sum[i] += kept[i] * value;
      }
    }
    for (int i = 0; i < 16; ++i) pixels[16 * cell + i] = sum[i] / total[i];
  }
};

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
    const Tensor pixels = blend(softmax(reshape(cast<T>(shares(hidden)), {-1, 9, 16}), 1), around);
    return reshape(permute(reshape(pixels, {n, h, w, 4, 4}), {0, 1, 3, 2, 4}), {n, 4 * h, 4 * w});
  }

  /// While a tape records all nine cells count, so that a pixel on the wrong side of an edge learns of the other.
  static Tensor blend(const Tensor& weights, const Tensor& around) {
    if (recording()) return sum(weights * reshape(around, {-1, 9, 1}), {1});
    const Tensor pixels = Tensor::empty({weights.size(0), 16});
    const BlendOneSurface<T> fill{weights.data(), around.data(), pixels.data()};
    for_each_place(Tensor::device, fill, weights.size(0), 1);
    return pixels;
  }

  void list(Inventory<Tensor>& all) const override {
    all.add("conv1", conv1);
    all.add("conv2", conv2);
    all.add("shares", shares);
  }
};

}  // namespace agd::nn
