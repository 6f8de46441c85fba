#pragma once

#include "agd/core/tensor.hpp"

namespace agd {

/// The processes that train one model together, each on its share of a batch. All must make the same calls in the same
/// order. This base is a team of one, and `train/mpi.hpp` has one of many.
struct Team {
  int rank = 0, size = 1;

  virtual ~Team() = default;

  /// Replaces each number, which is in the device's memory, by its sum over the team.
  virtual void sum(float*, Index) {}
  /// The same while other work goes on. The numbers must be left alone until `finish_sums`.
  virtual void start_sum(float* data, Index count) { sum(data, count); }
  virtual void finish_sums() {}

  /// Whether any member passes true.
  virtual bool any(bool own) { return own; }
};

/// The batch that this thread's tensors are a share of.
struct Pooling {
  Team* team = nullptr;
  double share = 1;

  bool shared() const { return team != nullptr && team->size > 1; }

  /// The sum over the team, which is not recorded.
  template <class T, class Device>
  Tensor<T, Device> sum(const Tensor<T, Device>& own) const {
    if (!shared()) return own;
    const auto total = own.template clone<float>();
    team->sum(total.data(), total.count());
    return total.template as<T>();
  }
};

/// Batch norm takes its statistics over the whole of this batch.
inline Pooling& pooling() {
  thread_local Pooling current;
  return current;
}

}  // namespace agd
