#pragma once

// Small pairs, in memory and on disk.

#include <cmath>

#include "agd/stereo/pair_files.hpp"
#include "fixtures.hpp"

namespace test {

inline void put(const fs::path& path, std::string_view bytes) {
  fs::create_directories(path.parent_path());
  io::write_file(path, bytes);
}

inline void put_map(const fs::path& path, const Floats& map) { put(path, stereo::disparity_encoder(path)(map)); }

inline Floats one_row(const std::vector<float>& values) { return Floats::from({1, std::ssize(values)}, values); }

/// A textured, slanted surface, on which the left pixel (x, y) has the disparity 4 + x / 8 + y / 4.
inline stereo::Pair slanted_pair(Index height, Index width) {
  const auto texture = [](double x, double y) {
    return static_cast<float>(0.5 + 0.2 * std::sin(0.3 * x + 0.002 * x * x + 0.2 * y) +
                              0.2 * std::sin(0.53 * x - 0.004 * y * y));
  };
  stereo::Pair pair{Floats::empty({height, width, 3}), Floats::empty({height, width, 3}),
                    Floats::empty({height, width})};
  for (const auto [row, column, c] : indices<3>(pair.left.shape())) {
    const auto x = static_cast<double>(column), y = static_cast<double>(row);
    pair.left(row, column, c) = texture(x, y);
    pair.right(row, column, c) = texture((x + 4 + y / 4) * 8 / 7, y);
    pair.disparity(row, column) = static_cast<float>(4 + x / 8 + y / 4);
  }
  return pair;
}

/// Writes that pair, of 24×96 pixels. An empty name is left out.
inline void put_pair(const fs::path& folder, const std::string& left, const std::string& right,
                     const std::string& truth) {
  const stereo::Pair pair = slanted_pair(24, 96);
  put(folder / left, io::encode_picture(pair.left));
  put(folder / right, io::encode_picture(pair.right));
  if (!truth.empty()) put_map(folder / truth, pair.disparity);
}

}  // namespace test
