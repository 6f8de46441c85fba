#pragma once

#include <cmath>
#include <vector>

#include "agd/core/indices.hpp"
#include "agd/cpu/dispatch.hpp"
#include "agd/ops/arithmetic.hpp"

namespace agd {

// The kernels see `qkv` as [outer, length, inner, 3, head, channel], and the context as the same without the 3.

/// One head's query, and its scaled products with the keys of its sequence.
template <class T>
std::vector<Wide<T>> attention_scores(const View<const T>& qkv, Index n, Index query, Index m, Index head) {
  std::vector<Wide<T>> scores(qkv.shape[1]);
  for (const auto [key, c] : indices<2>({qkv.shape[1], qkv.shape[5]})) {
    scores[key] += qkv(n, query, m, 0, head, c) * qkv(n, key, m, 1, head, c) / std::sqrt(Wide<T>(qkv.shape[5]));
  }
  return scores;
}

/// `log_sums` gets the logarithm of each softmax's denominator, from which backward recovers the weights.
template <class T>
void attention_forward(Cpu, const Input<T>& qkv, const View<T>& context, const View<Wide<T>>& log_sums) {
  if (cpu::run_tuned<T>([&](auto isa) { attention_forward(isa, qkv, context, log_sums); })) return;
  for (const auto [n, query, m, head] : indices<4>(context.shape)) {
    const auto scores = attention_scores(qkv, n, query, m, head);
    Wide<T> peak = *std::max_element(scores.begin(), scores.end()), sum = 0;
    for (const auto score : scores) sum += std::exp(score - peak);
    log_sums(n, query, m, head) = peak + std::log(sum);
    for (Index c = 0; c < qkv.shape[5]; ++c) {
      Wide<T> mix = 0;
      for (Index key = 0; key < qkv.shape[1]; ++key) mix += std::exp(scores[key] - peak) * qkv(n, key, m, 2, head, c);
      context(n, query, m, head, c) = mix / sum;
    }
  }
}

/// `mean_d_weight` is each query's `d_context · context`.
template <class T>
void attention_backward(Cpu, const Input<T>& qkv, const Input<Wide<T>>& log_sums, const Input<T>& d_context,
                        const Input<Wide<T>>& mean_d_weight, const View<T>& d_qkv) {
  const auto tuned = [&](auto isa) { attention_backward(isa, qkv, log_sums, d_context, mean_d_weight, d_qkv); };
  if (cpu::run_tuned<T>(tuned)) return;
  const auto sums = Tensor<Wide<T>>::zeros(qkv.shape);
  for (const auto [n, query, m, head] : indices<4>(d_context.shape)) {
    const auto scores = attention_scores(qkv, n, query, m, head);
    for (Index key = 0; key < qkv.shape[1]; ++key) {
      Wide<T> weight = std::exp(scores[key] - log_sums(n, query, m, head)), d_weight = 0;
      for (Index c = 0; c < qkv.shape[5]; ++c) d_weight += d_context(n, query, m, head, c) * qkv(n, key, m, 2, head, c);
      const auto d_score = weight * (d_weight - mean_d_weight(n, query, m, head)) / std::sqrt(Wide<T>(qkv.shape[5]));
      for (Index c = 0; c < qkv.shape[5]; ++c) {
        sums(n, query, m, 0, head, c) += d_score * qkv(n, key, m, 1, head, c);
        sums(n, key, m, 1, head, c) += d_score * qkv(n, query, m, 0, head, c);
        sums(n, key, m, 2, head, c) += weight * d_context(n, query, m, head, c);
      }
    }
  }
  for_each(Cpu{}, Assign{}, d_qkv, sums.view());
}

/// Multi-head self-attention among the positions of one axis, from […, 3 C] to […, C]. The last axis holds the
/// queries, the keys and the values, each head by head. The scores are never stored, and no axis is moved.
template <class T, class Device>
Tensor<T, Device> attention(const Tensor<T, Device>& qkv, Index heads, int axis = -2) {
  const Shape shape = qkv.shape();
  axis = shape.checked_axis("attention", axis);
  require(axis < shape.rank() - 1 && qkv.count() > 0 && heads > 0 && shape[-1] % (3 * heads) == 0, "attention: ", shape,
          " does not end in the queries, keys and values of ", heads, " heads, after axis ", axis);
  const Index outer = shape.axes(0, axis).count(), inner = shape.axes(axis + 1, shape.rank() - 1).count();
  const Shape by_head{outer, shape[axis], inner, heads, shape[-1] / (3 * heads)};
  const auto parts = qkv.dense_as({outer, shape[axis], inner, 3, heads, by_head[4]}), context = qkv.empty(by_head);
  const auto log_sums = Tensor<Wide<T>, Device>::empty(by_head.with(4, 1));
  attention_forward(Device{}, parts.view(), context.view(), log_sums.view());
  return record(context.dense_as(shape.with(-1, shape[-1] / 3)), {qkv}, [=](const Tensor<T, Device>& dy) {
    const auto d_context = dy.dense_as(by_head), d_parts = dy.empty(parts.shape());
    const auto mean_d_weight = reduce(Add{}, log_sums.shape(), Multiply{}, d_context, context);
    attention_backward(Device{}, parts.view(), log_sums.view(), d_context.view(), mean_d_weight.view(), d_parts.view());
    return Gradients{d_parts.dense_as(shape)};
  });
}

}  // namespace agd
