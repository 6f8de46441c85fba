#pragma once

#include "agd/io/pytorch.hpp"

namespace agd::io {

/// Removes and returns what a checkpoint holds beside the weights.
template <class T>
Archive<T> take_optimizer_state(Archive<T>& archive) {
  Archive<T> taken = archive;
  std::erase_if(taken.tensors, [](const auto& stored) { return !stored.first.starts_with("optimizer."); });
  for (const auto& stored : taken.tensors) archive.tensors.erase(stored.first);
  return taken;
}

/// `use(weights)` of a weights file or a checkpoint, ours or PyTorch's, with the file's name put before any error.
template <class Use>
auto read_weights(const Path& path, const Use& use) {
  Archive<float> archive = decode_file(path, decode_weights<float>);
  take_optimizer_state(archive);
  return about_file(path, [&] { return use(archive); });
}

}  // namespace agd::io
