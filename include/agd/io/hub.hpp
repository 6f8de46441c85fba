#pragma once

#include <cstdlib>
#include <string>

#include "agd/io/file.hpp"

namespace agd::io {

/// Where Hugging Face's own tools keep the weights of a model such as "timm/resnet50.a1_in1k", or an empty path if they
/// have not downloaded it.
inline Path find_hub_weights(std::string name) {
  Path cache;
  for (const auto& [variable, below] : {std::pair{"HOME", ".cache/huggingface/hub"},
                                        {"XDG_CACHE_HOME", "huggingface/hub"},
                                        {"HF_HOME", "hub"},
                                        {"HF_HUB_CACHE", ""}}) {
    if (const char* value = std::getenv(variable)) cache = Path(value) / below;
  }
  if (const std::size_t slash = name.find('/'); slash != name.npos) name.replace(slash, 1, "--");
  const Path model = cache / ("models--" + name), revision = model / "refs/main";
  std::error_code error;
  if (!std::filesystem::exists(revision, error)) return {};
  const Path file = model / "snapshots" / read_file(revision) / "model.safetensors";
  return std::filesystem::exists(file, error) ? file : Path();
}

}  // namespace agd::io
