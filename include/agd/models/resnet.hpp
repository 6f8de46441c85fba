#pragma once

// ResNet-18, -34, -50 and -101, with torchvision's layers and names.

#include <array>
#include <optional>
#include <vector>

#include "agd/models/imagenet.hpp"
#include "agd/nn/conv_norm.hpp"
#include "agd/nn/linear.hpp"
#include "agd/nn/recompute.hpp"
#include "agd/ops/cast.hpp"
#include "agd/ops/max_pool.hpp"
#include "agd/ops/reduce.hpp"

#ifdef AGD_PRECOMPILED
#include "agd/precompiled.hpp"
#endif

namespace agd::resnet {

/// The blocks in each of the four stages.
inline std::array<Index, 4> stages(Index depth) {
  require(depth == 18 || depth == 34 || depth == 50 || depth == 101, "there is no ResNet-", depth,
          "; choose 18, 34, 50 or 101");
  return depth == 18 ? std::array<Index, 4>{2, 2, 2, 2} : std::array<Index, 4>{3, 4, depth == 101 ? 23 : 6, 3};
}

inline Index block_count(Index depth) {
  const std::array blocks = stages(depth);
  return blocks[0] + blocks[1] + blocks[2] + blocks[3];
}

inline void require_layers(const std::vector<Index>& layers, Index blocks) {
  require(!layers.empty() && layers[0] >= 0 && layers.back() <= blocks &&
              std::ranges::adjacent_find(layers, std::greater_equal{}) == layers.end(),
          "the ResNet's layers must ascend within 0 to ", blocks);
}

inline std::string block_name(Index stage, Index i) { return join("layer", stage + 1, '.', i); }

/// Two 3×3 convolutions, or a bottleneck of three, and a shortcut.
template <class Tensor>
struct Block : nn::Module<Tensor> {
  std::string name;
  std::vector<nn::ConvNorm2d<Tensor>> convs;
  std::optional<nn::ConvNorm2d<Tensor>> downsample;

  Block(std::string place, Index in, Index width, Index stride, bool bottleneck) : name(std::move(place)) {
    if (bottleneck) convs.push_back({in, width, {.kernel = 1}});
    convs.push_back({bottleneck ? width : in, width, {.stride = stride}});
    convs.push_back({width, bottleneck ? 4 * width : width, {.kernel = bottleneck ? 1 : 3}});
    if (stride != 1 || in != channels()) downsample.emplace(in, channels(), nn::ConvSettings{1, stride});
  }

  Index channels() const { return convs.back().norm.weight.count(); }

  template <class X>
  X operator()(const X& x, bool rectified = true) const {
    X y = x;
    for (std::size_t i = 0; i + 1 < convs.size(); ++i) y = convs[i](y, {.relu = true});
    return convs.back()(y, {.add = downsample ? (*downsample)(x) : x, .relu = rectified});
  }

  void list(nn::Inventory<Tensor>& all) const override {
    for (std::size_t i = 0; i < convs.size(); ++i) {
      all.add(join("conv", i + 1), convs[i].conv);
      all.add(join("bn", i + 1), convs[i].norm);
    }
    all.add("downsample", downsample);
  }
};

/// Layer 0 is the pooled stem, and layer k the sum in block k.
template <class Tensor>
struct Network : nn::Module<Tensor> {
  using T = typename Tensor::Element;
  nn::ConvNorm2d<Tensor> stem{3, 64, {.kernel = 7, .stride = 2}};
  std::vector<Block<Tensor>> blocks;
  std::optional<nn::Linear<Tensor>> fc;

  /// With a `last_layer`, it ends there and has no classifier.
  explicit Network(Index depth, std::optional<Index> last_layer = {}) {
    for (Index stage = 0; stage < 4; ++stage) {
      for (Index i = 0; i < stages(depth)[stage] && std::ssize(blocks) != last_layer; ++i) {
        blocks.emplace_back(block_name(stage, i), channels(std::ssize(blocks)), 64 << stage,
                            stage > 0 && i == 0 ? 2 : 1, depth >= 50);
      }
    }
    if (!last_layer) fc.emplace(blocks.back().channels(), 1000);
  }

  Index channels(Index layer) const { return layer == 0 ? 64 : blocks[layer - 1].channels(); }

  /// The ascending `layers` of normalised [N, H, W, 3] images, each before its ReLU. If `frozen`, a tape gets no
  /// gradient from them and keeps nothing, yet batch norm still trains.
  template <class X>
  std::vector<X> features(const X& images, const std::vector<Index>& layers, bool frozen = false) const {
    require_layers(layers, std::ssize(blocks));
    std::optional<NoTape> as_in_inference;
    if (frozen && nn::statistics_mode() == nn::Statistics::frozen) as_in_inference.emplace();
    std::vector<X> maps;
    X x = images;
    for (Index k = 0; k <= layers.back(); ++k) {
      std::optional<Tape> discarded;
      if (frozen && recording()) discarded.emplace();
      const bool chosen = layers[maps.size()] == k;
      x = k == 0 ? max_pool(stem(x, {.relu = true}), 3, 2, 1) : nn::block(blocks[k - 1], x, !chosen);
      if (chosen) maps.push_back(x);
      if (chosen && k > 0 && k < layers.back()) x = relu(x);
    }
    return maps;
  }

  /// The logits of ImageNet's classes, [N, 1000]. Activations are kept as `Stored`, which may be `bf16`.
  template <class Stored = T>
  Tensor classify(const Tensor& images) const {
    if (!fc) fail("ResNet: this one was cut short, and has no classifier");
    return (*fc)(mean(relu(cast<T>(features(cast<Stored>(images), {std::ssize(blocks)})[0])), {1, 2}));
  }

  void list(nn::Inventory<Tensor>& all) const override {
    all.add("conv1", stem.conv);
    all.add("bn1", stem.norm);
    for (const Block<Tensor>& block : blocks) all.add(block.name, block);
    all.add("fc", fc);
  }
};

}  // namespace agd::resnet
