#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "agd/autodiff/tape.hpp"

namespace agd::nn {

/// An inference or a training step that is called again and again. On a GPU, the second call in a row with the same
/// shapes records its kernels as a graph, and from then on they take one launch. So the function must not read any
/// tensor's values on the host, and one thread at a time may call it. A replay sees the inputs and the tensors that
/// change in place, such as weights; all else stays as it was recorded.
template <class Tensor>
class Replayed {
 public:
  using Inputs = std::vector<Tensor>;

  explicit Replayed(std::function<Tensor(const Inputs&)> function) : function_(std::move(function)) {}

  Tensor operator()(const Inputs& inputs) {
    if constexpr (!Tensor::on_cpu) {
      if (!recording() && Profile::current() == nullptr) return run_or_replay(inputs);
    }
    return function_(inputs);
  }

 private:
  Tensor run_or_replay(const Inputs& inputs) {
    const auto same_shape = [](const Tensor& a, const Tensor& b) { return a.shape() == b.shape(); };
    if (!output_.defined() || !std::equal(inputs.begin(), inputs.end(), inputs_.begin(), inputs_.end(), same_shape)) {
      graph_ = nullptr;
      output_ = {};
      inputs_.clear();
      for (const Tensor& input : inputs) inputs_.push_back(Tensor::empty(input.shape()));
      Tensor result = function_(inputs);  // An ordinary run plans the convolutions, which a recording cannot.
      output_ = Tensor::empty(result.shape());
      return result;
    }
    if (!graph_) graph_ = Tensor::device.capture([&] { output_.assign(function_(inputs_)); });
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs_[i].assign(inputs[i]);
    graph_();
    return output_.clone();
  }

  std::function<Tensor(const Inputs&)> function_;
  Inputs inputs_;  ///< A graph reads and writes at fixed addresses.
  Tensor output_;
  std::function<void()> graph_;
};

}  // namespace agd::nn
