#pragma once

#include <limits>

#include "agd/ops/matmul.hpp"
#include "agd/ops/softmax.hpp"

namespace agd {

/// Added to the score of channels i and j, it keeps attention within a head of `size` consecutive channels.
struct HeadMask {
  Index size;
  template <class T>
  AGD_HOST_DEVICE T operator()(T i, T j) const {
    return static_cast<Index>(i) / size == static_cast<Index>(j) / size ? 0 : std::numeric_limits<T>::lowest() / 2;
  }
};

/// Attention among the channels of each head of [N, …, C]. With X a head's channels as rows, the result is
/// softmax(X Xᵀ) X, unscaled. It is made of other ops, so it needs no gradient of its own.
template <std::floating_point T, class Device>
Tensor<T, Device> channel_attention(const Tensor<T, Device>& x, Index heads) {
  require(x.rank() >= 3 && x.count() > 0 && heads > 0 && x.size(-1) % heads == 0,
          "channel_attention: cannot cut the channels of ", x.shape(), " into ", heads, " heads");
  // One product for all heads costs less than slicing them out, because its rows fill whole vectors.
  const auto pixels = reshape(x, {x.size(0), -1, x.size(-1)}), channel = x.arange(x.size(-1));
  const auto mask = map(HeadMask{x.size(-1) / heads}, reshape(channel, {-1, 1}), channel);
  const auto weights = softmax(matmul(transpose(pixels), pixels) + mask);
  return reshape(matmul(pixels, transpose(weights)), x.shape());
}

}  // namespace agd
