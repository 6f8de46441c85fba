#pragma once

// AGDNet's two attention blocks. Each returns a context term to add to its input, and starts out returning zero.

#include "agd/nn/conv.hpp"
#include "agd/ops/channel_attention.hpp"
#include "agd/ops/criss_cross.hpp"

namespace agd::nn {

/// Spatial attention over each pixel's row and column.
template <class Tensor>
struct CrissCrossAttention : Module<Tensor> {
  Conv2d<Tensor> query, key, value;
  Tensor alpha = Tensor::zeros({1});

  explicit CrissCrossAttention(Index channels)
      : query(channels, std::max<Index>(channels / 8, 1), {.kernel = 1, .bias = true}),
        key(channels, std::max<Index>(channels / 8, 1), {.kernel = 1, .bias = true}),
        value(channels, channels, {.kernel = 1, .bias = true}) {}

  Tensor operator()(const Tensor& x) const {
    const Timed timed({"criss-cross attention"});
    return alpha * criss_cross_attention(query(x), key(x), value(x));
  }

  void list(Inventory<Tensor>& all) const override {
    all.parameter("alpha", alpha);
    all.add("query", query);
    all.add("key", key);
    all.add("value", value);
  }
};

/// Attention among the channels of each head, then a linear map across the heads.
template <class Tensor>
struct ChannelAttention : Module<Tensor> {
  Index heads;
  Conv2d<Tensor> project;
  Tensor beta = Tensor::zeros({1});

  ChannelAttention(Index channels, Index head_count) : heads(head_count), project(channels, channels, {.kernel = 1}) {}

  Tensor operator()(const Tensor& x) const {
    const Timed timed({"channel attention"});
    return beta * project(channel_attention(x, heads));
  }

  void list(Inventory<Tensor>& all) const override {
    all.parameter("beta", beta);
    all.add("project", project);
  }
};

}  // namespace agd::nn
