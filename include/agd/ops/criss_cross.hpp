#pragma once

#include <cmath>
#include <limits>

#include "agd/core/indices.hpp"
#include "agd/cpu/dispatch.hpp"
#include "agd/ops/arithmetic.hpp"

namespace agd {

/// Calls `visit(y, x, score)` for each pixel in the row and the column of one query pixel, that pixel itself once.
template <class T, class Visit>
void for_each_crossing(const View<const T>& q, const View<const T>& k, const std::array<Index, 3>& query, Visit visit) {
  const auto [n, query_y, query_x] = query;
  for (Index i = -q.shape[1]; i < q.shape[2]; ++i) {
    const Index y = i < 0 ? -1 - i : query_y, x = i < 0 ? query_x : i;
    if (i < 0 && y == query_y) continue;
    T score = 0;
    for (Index c = 0; c < q.shape[3]; ++c) score += q(n, query_y, query_x, c) * k(n, y, x, c);
    visit(y, x, score);
  }
}

/// `log_sums` gets the logarithm of each softmax's denominator, from which backward recovers the weights.
template <class T>
void criss_cross_forward(Cpu, const Input<T>& q, const Input<T>& k, const Input<T>& v, const View<T>& context,
                         const View<T>& log_sums) {
  if (cpu::run_tuned<T>([&](auto isa) { criss_cross_forward(isa, q, k, v, context, log_sums); })) return;
  for (const auto query : indices<3>(q.shape)) {
    const Index n = query[0];
    T peak = std::numeric_limits<T>::lowest(), sum = 0;
    for_each_crossing(q, k, query, [&](Index, Index, T score) { peak = std::max(peak, score); });
    for_each_crossing(q, k, query, [&](Index, Index, T score) { sum += std::exp(score - peak); });
    log_sums(n, query[1], query[2]) = peak + std::log(sum);
    T* const out = &context(n, query[1], query[2]);
    std::fill_n(out, v.shape[3], T(0));
    for_each_crossing(q, k, query, [&](Index y, Index x, T score) {
      for (Index c = 0; c < v.shape[3]; ++c) out[c] += std::exp(score - peak) / sum * v(n, y, x, c);
    });
  }
}

/// Adds to `dq`, `dk` and `dv`. `mean_d_weight` is each pixel's `d_context · context`.
template <class T>
void criss_cross_backward(Cpu, const Input<T>& q, const Input<T>& k, const Input<T>& v, const Input<T>& log_sums,
                          const Input<T>& d_context, const Input<T>& mean_d_weight, const View<T>& dq,
                          const View<T>& dk, const View<T>& dv) {
  const auto tuned = [&](auto isa) {
    criss_cross_backward(isa, q, k, v, log_sums, d_context, mean_d_weight, dq, dk, dv);
  };
  if (cpu::run_tuned<T>(tuned)) return;
  for (const auto query : indices<3>(q.shape)) {
    const Index n = query[0], query_y = query[1], query_x = query[2];
    for_each_crossing(q, k, query, [&](Index y, Index x, T score) {
      const T weight = std::exp(score - log_sums(n, query_y, query_x));
      T d_weight = 0;
      for (Index c = 0; c < v.shape[3]; ++c) {
        d_weight += d_context(n, query_y, query_x, c) * v(n, y, x, c);
        dv(n, y, x, c) += weight * d_context(n, query_y, query_x, c);
      }
      const T d_score = weight * (d_weight - mean_d_weight(n, query_y, query_x));
      for (Index c = 0; c < q.shape[3]; ++c) {
        dq(n, query_y, query_x, c) += d_score * k(n, y, x, c);
        dk(n, y, x, c) += d_score * q(n, query_y, query_x, c);
      }
    });
  }
}

/// For each pixel, the values in its row and column, weighted by one softmax of query · key over those H + W − 1
/// places. All are [N, H, W, channels]. The scores are never stored.
template <std::floating_point T, class Device>
Tensor<T, Device> criss_cross_attention(const Tensor<T, Device>& queries, const Tensor<T, Device>& keys,
                                        const Tensor<T, Device>& values) {
  require(queries.rank() == 4 && values.rank() == 4 && keys.shape() == queries.shape() &&
              values.shape().with(3, 0) == queries.shape().with(3, 0) && queries.count() > 0 && values.count() > 0,
          "criss_cross_attention: the queries ", queries.shape(), ", keys ", keys.shape(), " and values ",
          values.shape(), " do not fit together as [N, H, W, channels]");
  const auto q = queries.dense(), k = keys.dense(), v = values.dense();
  const auto context = v.empty(v.shape()), log_sums = v.empty(v.shape().with(3, 1));
  criss_cross_forward(Device{}, q.view(), k.view(), v.view(), context.view(), log_sums.view());
  return record(context, {queries, keys, values}, [=](const Tensor<T, Device>& dy) {
    const auto dq = q.zeros(q.shape()), dk = k.zeros(k.shape()), dv = v.zeros(v.shape());
    const auto mean_d_weight = reduce(Add{}, log_sums.shape(), Multiply{}, dy, context);
    criss_cross_backward(Device{}, q.view(), k.view(), v.view(), log_sums.view(), dy.dense().view(),
                         mean_d_weight.view(), dq.view(), dk.view(), dv.view());
    return Gradients{dq, dk, dv};
  });
}

}  // namespace agd
