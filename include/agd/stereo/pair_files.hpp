#pragma once

// Where the files of a pair are, and reading them. Reading uses the calling thread alone.

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "agd/io/image.hpp"
#include "agd/stereo/disparity_file.hpp"
#include "agd/stereo/pair.hpp"

namespace agd::stereo {

enum class Benchmark { none, scene_flow, kitti2012, kitti2015, middlebury, eth3d };

inline std::string title(Benchmark benchmark) {
  constexpr std::array titles{"a list", "Scene Flow", "KITTI 2012", "KITTI 2015", "Middlebury v3", "ETH3D"};
  return titles[static_cast<int>(benchmark)];
}

inline bool is_kitti(Benchmark benchmark) {
  return benchmark == Benchmark::kitti2012 || benchmark == Benchmark::kitti2015;
}

enum class Part { training, validation, test };

/// A file that is not there has an empty path. Paths are strings because a `Path` takes far more memory.
struct PairFiles {
  std::string name;  ///< Tells the pair from the others of its set.
  std::string left, right, truth;
  Benchmark benchmark = Benchmark::none;
  Part part = Part::training;
  std::string edition = {};        ///< Which of several copies of the pair this is, such as "clean" or "Q".
  std::string visible_truth = {};  ///< KITTI's, without occluded pixels. It is `truth` too where the other is absent.
  std::string mask = {};           ///< KITTI's `obj_map`, or the `mask0nocc.png` of Middlebury and ETH3D.
};

struct DataSet {
  std::vector<PairFiles> pairs;
  std::vector<std::string> missing = {};  ///< Files without which a pair cannot be used.
  std::vector<std::string> notes = {};    ///< For the user: what is absent, and what was chosen instead.
};

/// Fails, in the names of their files, unless two images or maps have one size.
inline void require_same_size(const Tensor<float>& a, const std::string& a_file, const Tensor<float>& b,
                              const std::string& b_file) {
  require(a.size(0) == b.size(0) && a.size(1) == b.size(1), "the sizes differ: ", a_file, " is ", a.size(1), "x",
          a.size(0), " and ", b_file, " is ", b.size(1), "x", b.size(0));
}

/// A disparity map that says something: one that is all unknown or all zero is refused.
inline Tensor<float> read_truth(const std::string& path) {
  Tensor<float> truth = read_disparity(path);
  require(std::any_of(truth.data(), truth.data() + truth.count(), [](float d) { return is_finite(d) && d != 0; }),
          "the truth in ", path, " is empty: every pixel is unknown or 0");
  return truth;
}

/// The pair without its truth.
inline Pair read_views(const PairFiles& files) {
  Pair pair{io::read_image(files.left), io::read_image(files.right), {}};
  require_same_size(pair.left, files.left, pair.right, files.right);
  return pair;
}

inline Pair read_pair(const PairFiles& files) {
  require(!files.truth.empty(), files.left, " has no truth");
  Pair pair = read_views(files);
  pair.disparity = read_truth(files.truth);
  require_same_size(pair.left, files.left, pair.disparity, files.truth);
  return pair;
}

}  // namespace agd::stereo
