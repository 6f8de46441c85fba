#pragma once

#include <cstdlib>
#include <filesystem>
#include <random>

#include "support.hpp"

namespace test {

namespace fs = std::filesystem;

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

}  // namespace test
