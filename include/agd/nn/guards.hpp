#pragma once

// Keeping large or non-finite gradients from harming a run. All stays on the device, so the host never waits.

#include <array>
#include <vector>

#include "agd/core/float_bits.hpp"
#include "agd/nn/module.hpp"
#include "agd/ops/elementary.hpp"

namespace agd::nn {

/// The L2 norm of all the tensors together.
template <class Tensor>
Tensor global_norm(const std::vector<Tensor>& tensors) {
  using T = typename Tensor::Element;
  Index count = 0;
  for (const Tensor& tensor : tensors) count += tensor.count();
  const Tensor joined = Tensor::empty({count});  // A copy costs a GPU less than a launch for each tensor.
  std::vector<std::array<View<T>, 2>> copies;
  copies.reserve(tensors.size());
  for (T* to = joined.data(); const Tensor& tensor : tensors) {
    copies.push_back({View<T>{std::exchange(to, to + tensor.count()), tensor.shape()}, tensor.view()});
  }
  for_each_of(Tensor::device, Assign{}, copies);
  return map(Sqrt{}, reduce(Add{}, {}, Square{}, joined));
}

template <class T>
struct ClippingScale {
  T limit;
  AGD_HOST_DEVICE T operator()(T norm) const { return !is_finite(norm) ? norm : norm > limit ? limit / norm : 1; }
};

/// The factor that brings the gradients' norm down to `limit`, for `Adam::step`. It is not finite if they are not.
template <class Tensor>
Tensor clipping_scale(const std::vector<Tensor>& gradients, double limit) {
  using T = typename Tensor::Element;
  return map(ClippingScale<T>{T(limit)}, global_norm(gradients));
}

template <class T>
struct AssignUnlessFinite {
  const T* test;
  AGD_HOST_DEVICE void operator()(T& to, T from) const {
    if (!is_finite(*test)) to = from;
  }
};

/// A copy of a module's running statistics, to go back to after a step that has to be skipped.
template <class Tensor>
class StatisticsBackup {
  using T = typename Tensor::Element;

 public:
  explicit StatisticsBackup(const Module<Tensor>& module) {
    for (const Named<Tensor>& entry : module.state()) {
      if (entry.trained) continue;
      const auto& [live, copy] = kept_.emplace_back(entry.tensor, Tensor::empty(entry.tensor.shape()));
      saving_.push_back({copy.view(), live.view()});
      restoring_.push_back({live.view(), copy.view()});
    }
  }

  void save() const { for_each_of(Tensor::device, Assign{}, saving_); }

  /// `test` has one element.
  void restore_unless_finite(const Tensor& test) const {
    for_each_of(Tensor::device, AssignUnlessFinite<T>{test.data()}, restoring_);
  }

 private:
  std::vector<std::pair<Tensor, Tensor>> kept_;
  std::vector<std::array<View<T>, 2>> saving_, restoring_;
};

}  // namespace agd::nn
