#pragma once

#include <cstdlib>
#include <filesystem>
#include <random>

#include "agd/stereo/weights.hpp"
#include "support.hpp"

namespace test {

namespace fs = std::filesystem;

constexpr const char* shipped_weights = AGD_SOURCE_DIR "/weights/agdnet-paper.safetensors";
constexpr const char* small_weights = AGD_SOURCE_DIR "/weights/agdnet-small.safetensors";

/// A file or folder below the one that AGD_DATA names, or an empty path.
inline fs::path real_data(const std::string& name) {
  const char* root = std::getenv("AGD_DATA");
  return root != nullptr && fs::exists(fs::path(root) / name) ? fs::path(root) / name : fs::path();
}

/// A fresh folder, with an awkward name, that is removed afterwards.
struct Folder {
  fs::path path = fs::temp_directory_path() / join("agd tëst 深 ", std::random_device{}());

  Folder() { fs::create_directory(path); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { fs::remove_all(path); }

  fs::path operator/(const std::string& name) const { return path / name; }
  Index files() const { return std::distance(fs::recursive_directory_iterator(path), {}); }
};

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
