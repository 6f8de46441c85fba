#pragma once

// Moving a module's tensors to and from an archive. Files have PyTorch's axis order, so weights travel both ways.

#include <set>
#include <string>

#include "agd/io/safetensors.hpp"

namespace agd::io {

/// A filter is [out, (d,) h, w, in] in memory and [out, in, (d,) h, w] in a file. Other tensors are the same in both.
template <class Tensor>
Tensor in_file_order(const Tensor& tensor) {
  if (tensor.rank() != 4 && tensor.rank() != 5) return tensor;
  return tensor.viewed(tensor.view().permute(tensor.rank() == 4 ? Shape{0, 3, 1, 2} : Shape{0, 4, 1, 2, 3}));
}

/// Adds the tensors of `state`, which is what a module's `state()` returns. Those on the CPU are shared, not copied.
template <class T, class State>
void store_state(const State& state, Archive<T>& archive) {
  for (const auto& entry : state) archive.tensors[entry.name] = in_file_order(entry.tensor.to(Cpu{}));
}

/// Overwrites the tensors of `state` with the archive's, which must be exactly those. On an error nothing changes.
template <class T, class State>
void load_state(const State& state, const Archive<T>& archive) {
  std::set<std::string> expected;
  for (const auto& entry : state) {
    const auto found = archive.tensors.find(entry.name);
    require(found != archive.tensors.end(), "the tensor ", entry.name, " is missing");
    const Shape shape = in_file_order(entry.tensor).shape();
    require(found->second.shape() == shape, "the tensor ", entry.name, " is ", found->second.shape(),
            " but the model needs ", shape);
    const auto values = found->second.to_vector();
    require(std::all_of(values.begin(), values.end(), [](T x) { return is_finite(x); }), "the tensor ", entry.name,
            " holds NaN or infinity");
    expected.insert(entry.name);
  }
  for (const auto& stored : archive.tensors) {
    require(expected.contains(stored.first), "the model has no place for the tensor ", nlohmann::json(stored.first));
  }
  for (const auto& entry : state)
    in_file_order(entry.tensor).assign(archive.tensors.at(entry.name).to(entry.tensor.device));
}

}  // namespace agd::io
