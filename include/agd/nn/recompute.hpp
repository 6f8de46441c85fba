#pragma once

// Trading time for memory in training: a module runs a second time in the backward pass, instead of keeping its
// activations. Gradients and running statistics come out as they otherwise would.

#include <memory>

#include "agd/autodiff/recompute.hpp"
#include "agd/nn/batch_norm.hpp"

namespace agd::nn {

/// `module(x, settings...)`, recomputed.
template <class Layer, class Tensor, class... Settings>
Tensor recomputed(const Layer& module, const Tensor& x, Settings... settings) {
  if (!recording()) return module(x, settings...);
  std::vector<Tape::Operand> inputs{x};
  for (const auto& parameter : module.parameters()) inputs.emplace_back(parameter);
  const auto mode = std::make_shared<Statistics>(statistics_mode());
  return recompute(inputs, [=] {
    const Scoped as_before(statistics_mode(), *mode);
    if (*mode == Statistics::learned) *mode = Statistics::repeated;
    return module(x, settings...);
  });
}

inline bool& saving_memory() {
  thread_local bool saving = false;
  return saving;
}

/// Within its scope, the blocks that a model on this thread runs through `block` are recomputed.
struct SaveMemory {
  explicit SaveMemory(bool save = true) : saving(saving_memory(), save) {}
  Scoped<bool> saving;
};

/// `module(x, settings...)`, marked as a part of a model that is worth recomputing when memory is short.
template <class Layer, class Tensor, class... Settings>
Tensor block(const Layer& module, const Tensor& x, Settings... settings) {
  return saving_memory() ? recomputed(module, x, settings...) : module(x, settings...);
}

}  // namespace agd::nn
