#pragma once

#include "agd/stereo/weights.hpp"
#include "folders.hpp"

namespace test {

constexpr const char* shipped_weights = AGD_SOURCE_DIR "/weights/agdnet-paper.safetensors";
constexpr const char* small_weights = AGD_SOURCE_DIR "/weights/agdnet-small.safetensors";

inline stereo::Network tiny_network() {
  nn::seed_weights(1);
  return stereo::Network({.widths = {8, 8, 12, 4},
                          .depths = {1, 2, 1, 1},
                          .heads = 2,
                          .groups = 6,
                          .concat_channels = 2,
                          .volume_width = 6,
                          .hourglasses = 1});
}

/// Every number that a network holds.
inline std::vector<float> all_values(const stereo::Network& network) {
  std::vector<Floats> parts;
  for (const auto& entry : network.state()) parts.push_back(reshape(entry.tensor, {-1}));
  return concat(parts, 0).to_vector();
}

}  // namespace test
