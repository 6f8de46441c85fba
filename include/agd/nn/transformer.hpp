#pragma once

// The parts of a transformer, with the names that vision transformers' checkpoints give them.

#include "agd/nn/linear.hpp"
#include "agd/ops/attention.hpp"
#include "agd/ops/gelu.hpp"
#include "agd/ops/layer_norm.hpp"

namespace agd::nn {

/// Of a transformer's first weights.
inline constexpr double transformer_deviation = 0.02;

template <class Tensor>
struct LayerNorm : Module<Tensor> {
  Tensor weight, bias;
  double epsilon;

  explicit LayerNorm(Index width, double least_variance = 1e-5)
      : weight(Tensor::ones({width})), bias(Tensor::zeros({width})), epsilon(least_variance) {}

  auto operator()(const auto& x) const {
    const Timed timed({"layer norm", weight.data()});
    return layer_norm(x, weight, bias, epsilon);
  }

  void list(Inventory<Tensor>& all) const override {
    all.parameter("weight", weight);
    all.parameter("bias", bias);
  }
};

template <class Tensor>
struct SelfAttention : Module<Tensor> {
  Linear<Tensor> qkv, proj;
  Index heads;
  int axis;  ///< Whose positions attend to each other.

  SelfAttention(Index width, Index head_count, int along = -2)
      : qkv(width, 3 * width, transformer_deviation),
        proj(width, width, transformer_deviation),
        heads(head_count),
        axis(along) {}

  template <class X>
  X operator()(const X& x, const X& shortcut = {}) const {
    const Timed timed({"attention", qkv.weight.data()});
    return proj(attention(qkv(x), heads, axis), shortcut);
  }

  void list(Inventory<Tensor>& all) const override {
    all.add("qkv", qkv);
    all.add("proj", proj);
  }
};

template <class Tensor>
struct FeedForward : Module<Tensor> {
  Linear<Tensor> fc1, fc2;

  explicit FeedForward(Index width)
      : fc1(width, 4 * width, transformer_deviation), fc2(4 * width, width, transformer_deviation) {}

  auto hidden(const auto& x) const {
    const Timed timed({"gelu", fc1.weight.data()});
    return gelu(fc1(x));
  }

  template <class X>
  X operator()(const X& x, const X& shortcut = {}) const {
    return fc2(hidden(x), shortcut);
  }

  void list(Inventory<Tensor>& all) const override {
    all.add("fc1", fc1);
    all.add("fc2", fc2);
  }
};

}  // namespace agd::nn
