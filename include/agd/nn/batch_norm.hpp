#pragma once

#include "agd/nn/module.hpp"
#include "agd/ops/batch_norm.hpp"

namespace agd::nn {

/// What batch norms do while a tape records.
enum class Statistics {
  learned,   ///< Normalise by the batch, and update the running statistics.
  repeated,  ///< Normalise by the batch, which the running statistics have seen already.
  frozen,    ///< Normalise by the running statistics.
};

inline Statistics& statistics_mode() {
  thread_local Statistics mode = Statistics::learned;
  return mode;
}

/// Within its scope, batch norms on this thread use and keep their running statistics even while a tape records.
struct FreezeStatistics {
  explicit FreezeStatistics(bool frozen = true)
      : mode(statistics_mode(), frozen ? Statistics::frozen : Statistics::learned) {}
  Scoped<Statistics> mode;
};

template <class T>
struct MoveTowards {
  T momentum, unbiased;
  AGD_HOST_DEVICE void operator()(T& mean, T& variance, T batch_mean, T batch_variance) const {
    mean += momentum * (batch_mean - mean);
    variance += momentum * (unbiased * batch_variance - variance);
  }
};

/// While a tape records, it normalises by the batch and updates its running statistics. Otherwise it uses those.
template <class Tensor>
struct BatchNorm : Module<Tensor> {
  using T = typename Tensor::Element;
  static constexpr T momentum = T(0.1);
  Tensor weight, bias;
  Moments<Tensor> running;

  explicit BatchNorm(Index channels)
      : weight(Tensor::ones({channels})),
        bias(Tensor::zeros({channels})),
        running{Tensor::zeros({channels}), Tensor::ones({channels})} {}

  template <class X>
  X operator()(const X& x, const Then<X>& then = {}) const {
    const Timed timed({"batch norm", weight.data()});
    if (!recording() || statistics_mode() == Statistics::frozen) return batch_norm(x, running, weight, bias, then);
    const Moments<Tensor> batch = moments(x);
    X y = batch_norm(x, batch, weight, bias, then);
    if (statistics_mode() == Statistics::repeated) return y;
    const T values = static_cast<T>(x.count()) / static_cast<T>(x.size(-1)) / T(pooling().share),
            unbiased = values / (values - 1);
    for_each(Tensor::device, MoveTowards<T>{momentum, unbiased}, running.mean.view(), running.variance.view(),
             batch.mean.view(), batch.variance.view());
    return y;
  }

  void list(Inventory<Tensor>& all) const override {
    all.parameter("weight", weight);
    all.parameter("bias", bias);
    all.buffer("running_mean", running.mean);
    all.buffer("running_var", running.variance);
  }
};

}  // namespace agd::nn
