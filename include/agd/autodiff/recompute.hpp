#pragma once

#include <unordered_set>
#include <utility>
#include <vector>

#include "agd/autodiff/tape.hpp"

namespace agd {

/// Returns `f()`, but keeps none of what its ops would save: the backward pass calls `f` again instead. `f` must hold
/// its tensors by value, and `inputs` must list all of them that need a gradient.
template <class F>
auto recompute(std::vector<Tape::Operand> inputs, F f) -> decltype(f()) {
  if (!recording()) return f();
  std::unordered_set<TensorId> seen;  // One that stood twice would get its gradient twice.
  std::erase_if(inputs, [&](const Tape::Operand& input) { return !seen.insert(input.id).second; });
  const auto y = [&] {
    const Tape discarded;  // Layers must still behave as they do in training.
    return f();
  }();
  return record(y, inputs, [inputs, f = std::move(f)](const auto& dy) {
    Tape tape;
    return tape.erased_gradients(f(), inputs, dy);
  });
}

}  // namespace agd
