#pragma once

// AGDNet, the attention-based grouping distance stereo network. It turns a rectified pair into the left view's
// disparity: left pixel (x, y) matches right pixel (x − d, y). Layers are named as in GwcNet's public checkpoints.

#include <array>
#include <optional>
#include <vector>

#include "agd/models/imagenet.hpp"
#include "agd/nn/attention.hpp"
#include "agd/nn/conv_norm.hpp"
#include "agd/nn/guided_upsampling.hpp"
#include "agd/nn/recompute.hpp"
#include "agd/ops/cast.hpp"
#include "agd/ops/cost_volume.hpp"
#include "agd/ops/peak.hpp"
#include "agd/ops/smooth_l1.hpp"
#include "agd/ops/soft_argmin.hpp"

#ifdef AGD_PRECOMPILED
#include "agd/precompiled.hpp"
#endif

namespace agd::agdnet {

/// The defaults are the paper's model. Without `sca` and `mca` and with correlation it is the paper's Base, GwcNet-gc;
/// without `concat` too, GwcNet-g.
struct Config {
  bool sca = true;  ///< Spatial criss-cross attention.
  bool mca = true;  ///< Multi-head channel attention.
  Matching volume = Matching::distance;
  bool concat = true;          ///< Whether the volume also holds a few plain features of each view.
  bool align_corners = false;  ///< How scores are upsampled.

  std::array<Index, 4> widths{32, 64, 128, 128};  ///< Channels of the four stages; the stem has the first.
  std::array<Index, 4> depths{3, 16, 3, 3};       ///< Their residual blocks.
  Index heads = 4;                                ///< Of the channel attention.
  Index groups = 40;                              ///< Into which the last three stages' channels are cut.
  Index concat_channels = 12;
  Index volume_width = 32;
  Index hourglasses = 3;

  bool lean = false;      ///< One hourglass scores the cost volume itself, so no other array is as large.
  Index guide_width = 0;  ///< If not 0, the peak's expectation and a guided upsampling replace the soft-argmin.

  Index matching_channels() const { return widths[1] + widths[2] + widths[3]; }
  Index cost_channels() const { return groups + (concat ? 2 * concat_channels : 0); }
  bool operator==(const Config&) const = default;
};

/// The same design at a thirtieth of the work.
inline constexpr Config small{.sca = false,
                              .mca = false,
                              .concat = false,
                              .widths = {16, 32, 32, 32},
                              .depths = {1, 3, 1, 1},
                              .groups = 16,
                              .volume_width = 16,
                              .hourglasses = 1,
                              .lean = true,
                              .guide_width = 32};

/// Two convolutions and a shortcut, with no ReLU after the sum.
template <class Tensor>
struct Residual : nn::Module<Tensor> {
  nn::ConvNorm2d<Tensor> conv1, conv2;
  std::optional<nn::ConvNorm2d<Tensor>> downsample;

  Residual(Index in, Index out, Index stride, Index dilation)
      : conv1(in, out, {.stride = stride, .dilation = dilation}), conv2(out, out, {.dilation = dilation}) {
    if (stride != 1 || in != out) downsample.emplace(in, out, nn::ConvSettings{.kernel = 1, .stride = stride});
  }

  auto operator()(const auto& x) const {
    const auto shortcut = downsample ? (*downsample)(x) : x;
    return conv2(conv1(x, {.relu = true}), {.add = shortcut});
  }

  void list(nn::Inventory<Tensor>& all) const override {
    all.add("conv1.0", conv1);
    all.add("conv2", conv2);
    all.add("downsample", downsample);
  }
};

/// A chain of residual blocks, of which the first changes the width and the size.
template <class Tensor>
struct Stage : std::vector<Residual<Tensor>> {
  Stage(Index blocks, Index in, Index out, Index stride = 1, Index dilation = 1) {
    for (Index i = 0; i < blocks; ++i) this->emplace_back(i == 0 ? in : out, out, i == 0 ? stride : 1, dilation);
  }

  auto operator()(auto x) const {
    for (const auto& residual : *this) x = nn::block(residual, x);
    return x;
  }
};

template <class Tensor>
struct Features {
  Tensor matching, concat;

  Features of_images(Index first, Index last) const {
    return {slice(matching, 0, first, last), concat.defined() ? slice(concat, 0, first, last) : concat};
  }
};

/// Describes each pixel of one view, at a quarter of its size.
template <class Tensor>
struct FeatureExtractor : nn::Module<Tensor> {
  nn::ConvNorm2d<Tensor> stem1, stem2, stem3;
  std::optional<nn::CrissCrossAttention<Tensor>> sca;
  std::optional<nn::ChannelAttention<Tensor>> mca;
  Stage<Tensor> layer1, layer2, layer3, layer4;
  std::optional<nn::ConvNorm2d<Tensor>> last1;
  std::optional<nn::Conv2d<Tensor>> last2;

  explicit FeatureExtractor(const Config& c)
      : stem1(3, c.widths[0], {.stride = 2}),
        stem2(c.widths[0], c.widths[0]),
        stem3(c.widths[0], c.widths[0]),
        layer1(c.depths[0], c.widths[0], c.widths[0]),
        layer2(c.depths[1], c.widths[0], c.widths[1], /*stride=*/2),
        layer3(c.depths[2], c.widths[1], c.widths[2]),
        layer4(c.depths[3], c.widths[2], c.widths[3], /*stride=*/1, /*dilation=*/2) {
    if (c.sca) sca.emplace(c.widths[0]);
    if (c.mca) mca.emplace(c.widths[0], c.heads);
    if (c.concat) last1.emplace(c.matching_channels(), c.widths[3]);
    if (c.concat) last2.emplace(c.widths[3], c.concat_channels, nn::ConvSettings{.kernel = 1});
  }

  /// F + SCA(F) + MCA(F), where F is the stem's output.
  Tensor attended_stem(const Tensor& image) const {
    const Tensor stem = stem3(stem2(stem1(image, {.relu = true}), {.relu = true}), {.relu = true});
    Tensor x = stem;
    if (sca) x = x + (*sca)(stem);
    if (mca) x = x + (*mca)(stem);
    return x;
  }

  /// The stem and its attention always run in full precision; all later activations are kept as `Stored`.
  template <class Stored, class X = typename Tensor::template With<Stored>>
  Features<X> describe(const Tensor& image) const {
    const X low = layer2(layer1(cast<Stored>(attended_stem(image))));
    const X middle = layer3(low);
    const X matching = concat({low, middle, layer4(middle)}, -1);
    return {matching, last1 && last2 ? (*last2)((*last1)(matching, {.relu = true})) : X()};
  }

  void list(nn::Inventory<Tensor>& all) const override {
    all.add("firstconv.0", stem1);
    all.add("firstconv.2", stem2);
    all.add("firstconv.4", stem3);
    all.add("sca", sca);
    all.add("mca", mca);
    all.add("layer1", layer1);
    all.add("layer2", layer2);
    all.add("layer3", layer3);
    all.add("layer4", layer4);
    all.add("lastconv.0", last1);
    all.add("lastconv.2", last2);
  }
};

/// The first four 3D convolutions, of which the last two are a residual block.
template <class Tensor>
struct Entry : nn::Module<Tensor> {
  nn::ConvNorm3d<Tensor> conv1, conv2, conv3, conv4;

  Entry(Index in, Index c) : conv1(in, c), conv2(c, c), conv3(c, c), conv4(c, c) {}

  auto operator()(auto x) const {
    x = conv1(x, {.relu = true});
    x = conv2(x, {.relu = true});
    return conv4(conv3(x, {.relu = true}), {.add = x});
  }

  void list(nn::Inventory<Tensor>& all) const override {
    all.add("dres0.0", conv1);
    all.add("dres0.2", conv2);
    all.add("dres1.0", conv3);
    all.add("dres1.2", conv4);
  }
};

/// Halves the cost volume twice and restores it, with a 1×1×1 shortcut at each scale.
template <class Tensor>
struct Hourglass : nn::Module<Tensor> {
  nn::ConvNorm3d<Tensor> conv1, conv2, conv3, conv4, conv5, conv6, redir1, redir2;

  Hourglass(Index in, Index c, Index out)
      : conv1(in, 2 * c, {.stride = 2}),
        conv2(2 * c, 2 * c),
        conv3(2 * c, 4 * c, {.stride = 2}),
        conv4(4 * c, 4 * c),
        conv5(4 * c, 2 * c, {.stride = 2, .transposed = true}),
        conv6(2 * c, out, {.stride = 2, .transposed = true}),
        redir1(in, out, {.kernel = 1}),
        redir2(2 * c, 2 * c, {.kernel = 1}) {}

  auto operator()(const auto& full, bool rectified = true) const {
    const auto half = conv2(conv1(full, {.relu = true}), {.relu = true});
    const auto quarter = conv4(conv3(half, {.relu = true}), {.relu = true});
    const auto up = conv5(quarter, {.add = redir2(half), .relu = true});
    return conv6(up, {.add = redir1(full), .relu = rectified});
  }

  void list(nn::Inventory<Tensor>& all) const override {
    all.add("conv1.0", conv1);
    all.add("conv2.0", conv2);
    all.add("conv3.0", conv3);
    all.add("conv4.0", conv4);
    all.add("conv5", conv5);
    all.add("conv6", conv6);
    all.add("redir1", redir1);
    all.add("redir2", redir2);
  }
};

/// Scores each level of each pixel: [N, levels, h, w, C] → [N, levels, h, w, 1].
template <class Tensor>
struct Head : nn::Module<Tensor> {
  nn::ConvNorm3d<Tensor> hidden;
  nn::Conv3d<Tensor> score;

  explicit Head(Index c) : hidden(c, c), score(c, 1) {}

  auto operator()(const auto& x) const { return score(hidden(x, {.relu = true})); }

  void list(nn::Inventory<Tensor>& all) const override {
    all.add("0", hidden);
    all.add("2", score);
  }
};

/// One head's answer.
template <class Tensor>
struct Estimate {
  Tensor disparity;  ///< [N, H, W], in pixels.
  Tensor scores;     ///< [N, D/4, H/4, W/4] of the padded images.
};

template <class Tensor>
struct Network : nn::Module<Tensor> {
  using T = typename Tensor::Element;
  /// Sizes and the disparity range are halved four times, so they are rounded up to a multiple of this.
  static constexpr Index multiple = 16;

  Config config;
  FeatureExtractor<Tensor> features;
  std::optional<Entry<Tensor>> entry;
  std::vector<Hourglass<Tensor>> hourglasses;
  std::vector<Head<Tensor>> heads;  ///< One before the hourglasses, and one after each.
  std::optional<nn::GuidedUpsampling<Tensor>> guide;

  explicit Network(const Config& c = {}) : config(c), features(c) {
    require(*std::min_element(c.depths.begin(), c.depths.end()) > 0 && c.hourglasses >= 0,
            "AGDNet: each stage needs a block, and the number of hourglasses cannot be negative");
    require(!c.lean || c.hourglasses == 1, "AGDNet: a lean network has one hourglass");
    const Index costs = c.cost_channels(), width = c.volume_width;
    if (c.lean) {
      hourglasses.emplace_back(costs, width, 1);
    } else {
      entry.emplace(costs, width);
      for (Index i = 0; i < c.hourglasses; ++i) hourglasses.emplace_back(width, width, width);
      for (Index i = 0; i <= c.hourglasses; ++i) heads.emplace_back(width);
    }
    if (c.guide_width != 0) guide.emplace(c.guide_width);
  }

  /// Matches normalised [N, H, W, 3] images of any size over the disparities below `range`. While a tape records,
  /// every head answers, for the loss; otherwise only the last, which is the best. Activations are kept as `Stored`,
  /// which may be `bf16`.
  template <class Stored = T>
  std::vector<Estimate<Tensor>> estimates(const Tensor& left, const Tensor& right, Index range = 192) const;

  /// The disparities, [N, H, W].
  Tensor operator()(const Tensor& left, const Tensor& right, Index range = 192) const {
    return estimates(left, right, range).back().disparity;
  }

  /// Pads an image. The paper's zeros draw an edge that matches itself at a disparity of 0, and pulls its surroundings
  /// there; so the models that are ours alone repeat the border.
  Tensor extend(const Tensor& image, int axis, Index before, Index after) const {
    return guide ? pad_with_border(image, axis, before, after) : pad(image, axis, before, after);
  }

  /// In training the views pass separately, left first, so that each has its own batch statistics.
  template <class Stored>
  auto volume(const Tensor& left, const Tensor& right, Index levels) const {
    const Index n = left.size(0);
    const auto first = features.template describe<Stored>(recording() ? left : concat({left, right}, 0));
    const auto l = recording() ? first : first.of_images(0, n);
    const auto r = recording() ? features.template describe<Stored>(right) : first.of_images(n, 2 * n);
    return cost_volume(Stereo{l.matching, r.matching}, {levels, config.groups, config.volume}, {l.concat, r.concat});
  }

  /// From one head's scores to disparities. Only the last head is worth the guide's time.
  template <class Stored>
  Tensor read_out(const Tensor& scores, const Tensor& image, bool last) const {
    const Shape pixels = image.shape().axes(0, 3);
    if (!guide) return soft_argmin(scores, pixels.with(0, 4 * scores.size(1)), config.align_corners);
    const auto peak = peak_expectation(scores);
    const Tensor cells = T(4) * peak.level;
    return last ? guide->template enlarge<Stored>(cells, peak.mass, image) : upsample(cells, pixels);
  }

  void list(nn::Inventory<Tensor>& all) const override {
    all.add("feature_extraction", features);
    if (entry) entry->list(all);
    for (std::size_t i = 0; i < hourglasses.size(); ++i) all.add(join("dres", i + 2), hourglasses[i]);
    for (std::size_t i = 0; i < heads.size(); ++i) all.add(join("classif", i), heads[i]);
    all.add("guide", guide);
  }
};

template <class Tensor>
template <class Stored>
std::vector<Estimate<Tensor>> Network<Tensor>::estimates(const Tensor& left, const Tensor& right, Index range) const {
  require(left.rank() == 4 && left.size(3) == 3 && left.count() > 0 && right.shape() == left.shape(),
          "AGDNet: the views ", left.shape(), " and ", right.shape(), " must have one shape, [N, H, W, 3]");
  require(range > 0, "AGDNet: the disparity range must be positive, not ", range);
  const Index height = left.size(1), width = left.size(2);
  const Shape full{round_up(range, multiple), round_up(height, multiple), round_up(width, multiple)};
  const auto padded = [&](const Tensor& image) {
    return extend(extend(image, 1, full[1] - height, 0), 2, 0, full[2] - width);
  };

  const Tensor image = padded(left);
  const auto answer = [&](const Tensor& scored, bool last) {
    const Tensor scores = reshape(scored, scored.shape().axes(0, 4));
    const Tensor disparity = read_out<Stored>(scores, image, last);
    return Estimate<Tensor>{slice(slice(disparity, 1, full[1] - height, full[1]), 2, 0, width), scores};
  };

  auto x = volume<Stored>(image, padded(right), full[0] / 4);
  // Scores that come out of batch norm start too flat to have a peak, so they are stretched.
  if (!entry) return {answer(T(4) * cast<T>(nn::block(hourglasses[0], x, /*rectified=*/false)), true)};
  x = (*entry)(std::move(x));
  std::vector<Estimate<Tensor>> answers;
  for (std::size_t i = 0; i < heads.size(); ++i) {
    if (i > 0) x = nn::block(hourglasses[i - 1], x);
    const bool last = i + 1 == heads.size();
    if (last || recording()) answers.push_back(answer(cast<T>(nn::block(heads[i], x)), last));
  }
  return answers;
}

#ifdef AGD_PRECOMPILED
using OnCpu = Tensor<float>;
extern template std::vector<Estimate<OnCpu>> Network<OnCpu>::estimates<float>(const OnCpu&, const OnCpu&, Index) const;
extern template std::vector<Estimate<OnCpu>> Network<OnCpu>::estimates<bf16>(const OnCpu&, const OnCpu&, Index) const;
#endif

/// The share of head `i` of `count` in the loss: 0.5, 0.5, 0.7 and 1 for the paper's four.
inline double head_weight(std::size_t i, std::size_t count) { return i + 1 == count ? 1 : i + 2 == count ? 0.7 : 0.5; }

/// The paper's loss: each head's mean smooth L1 error over the pixels with 0 < truth < range, weighted.
template <class Tensor>
Tensor loss(const std::vector<Estimate<Tensor>>& estimates, const Tensor& truth, Index range = 192) {
  using T = typename Tensor::Element;
  Tensor total = Tensor::zeros({});
  for (std::size_t i = 0; i < estimates.size(); ++i) {
    total = total + T(head_weight(i, estimates.size())) * masked_smooth_l1(estimates[i].disparity, truth, T(range));
  }
  return total;
}

}  // namespace agd::agdnet
