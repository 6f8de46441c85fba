#pragma once

// Opens a folder or a list file, and takes a split of it.

#include <algorithm>
#include <string>
#include <vector>

#include "agd/stereo/folders.hpp"
#include "agd/stereo/list_file.hpp"

namespace agd::stereo {

enum class Split {
  training,    ///< The pairs with truth that are not held out. A list's are all of this kind.
  validation,  ///< The pairs that GwcNet holds out of KITTI, and Scene Flow's test set.
  test,        ///< The publisher's test set. Only Scene Flow's has truth.
  all,         ///< Every pair with truth.
  scored,      ///< Every pair with truth, but of Scene Flow only the test set.
  submitted,   ///< What a benchmark's server asks for.
};

inline bool belongs_to(Split split, const PairFiles& pair) {
  const bool has_truth = !pair.truth.empty(), scene_flow = pair.benchmark == Benchmark::scene_flow;
  switch (split) {
    case Split::training:
      return has_truth && pair.part == Part::training;
    case Split::validation:
      return has_truth && pair.part == (scene_flow ? Part::test : Part::validation);
    case Split::test:
      return pair.part == Part::test;
    case Split::scored:
      return has_truth && (!scene_flow || pair.part == Part::test);
    case Split::submitted:
      return !is_kitti(pair.benchmark) || pair.part == Part::test;
    default:
      return has_truth;
  }
}

/// All that is there, usable or not.
inline DataSet survey(const io::Path& path, const std::string& edition = "") {
  std::error_code error;  // Reading it as a list will report it.
  return std::filesystem::is_directory(path, error) ? search_folder(path, edition) : read_list(path);
}

/// At least one pair. A folder may be incomplete, as the notes then say, but a list must name files that exist.
inline DataSet open_data_set(const io::Path& path, Split split, const std::string& edition = "") {
  DataSet data = survey(path, edition);
  std::string gaps;
  if (!data.missing.empty()) {
    gaps = data.missing.size() == 1 ? data.missing[0] + " is missing"
                                    : join(data.missing.size(), " files are missing, such as ", data.missing[0]);
    require(std::filesystem::is_directory(path), "cannot use ", path.string(), ": ", gaps);
    data.notes.push_back(gaps + "; incomplete pairs are left out");
  }
  const auto outside = [&](const PairFiles& pair) { return !belongs_to(split, pair); };
  if ((split == Split::scored || split == Split::submitted) && std::ranges::all_of(data.pairs, outside)) {
    data.notes.emplace_back("there is no test set, so the training pairs stand in for it");
    split = Split::all;
  }
  std::erase_if(data.pairs, outside);
  constexpr std::array kinds{"training pairs with truth", "validation pairs with truth", "test pairs",
                             "pairs with truth"};
  if (data.pairs.empty())
    fail(path.string(), " has no ", kinds.at(static_cast<int>(split)), gaps.empty() ? "" : ": ", gaps);
  return data;
}

}  // namespace agd::stereo
