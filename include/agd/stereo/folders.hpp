#pragma once

// Finds the data sets below a folder, however their archives were unpacked or merged.

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "agd/stereo/layouts.hpp"

namespace agd::stereo {

/// What a whole download of a set holds.
struct Published {
  Index training, test;
  std::vector<std::string> editions;  ///< The preferred one first.
};

inline const Published& published(Benchmark benchmark) {
  static const std::map<Benchmark, Published> sets{{Benchmark::scene_flow, {35454, 4370, {"final", "clean"}}},
                                                   {Benchmark::kitti2012, {194, 195, {"color", "grey"}}},
                                                   {Benchmark::kitti2015, {200, 200, {}}},
                                                   {Benchmark::middlebury, {15, 15, {"Q", "H", "F"}}},
                                                   {Benchmark::eth3d, {27, 20, {}}}};
  return sets.at(benchmark);
}

/// Walks folders, and keeps the best copy of each pair.
class FolderSearch {
 public:
  /// `edition` binds the sets that have one of that name. With "all", each edition is a pair of its own.
  FolderSearch(const io::Path& root, std::string edition) : edition_(std::move(edition)) {
    visit((std::filesystem::absolute(root) / "").lexically_normal().parent_path());
  }

  DataSet result() && {
    DataSet data;
    for (auto& [identity, copy] : best_) {
      for (const std::string& file : {copy.missing_view, copy.missing_truth})
        if (!file.empty()) data.missing.push_back(file);
      if (copy.missing_view.empty()) data.pairs.push_back(std::move(copy.files));
    }
    return data;
  }

 private:
  void visit(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return;
    const std::pair place{status.st_dev, status.st_ino};
    if (std::ranges::count(ancestors_, place) > 0) return;  // A link leads back.

    const layouts::Listing folder(path);
    for (const auto layout : {layouts::scene_flow, layouts::kitti, layouts::scene}) {
      std::vector<layouts::Copy> copies = layout(folder);
      for (layouts::Copy& copy : copies) offer(std::move(copy));
      if (!copies.empty()) return;
    }
    ancestors_.push_back(place);
    for (const std::string& name : folder.folders) {
      if (name != "disparity" && name != "optical_flow") visit(folder / name);  // These are large and hold no images.
    }
    ancestors_.pop_back();
  }

  void offer(layouts::Copy copy) {
    const PairFiles& files = copy.files;
    if (std::ranges::count(published(files.benchmark).editions, edition_) > 0 && files.edition != edition_) return;
    const std::string key = edition_ == "all" ? copy.identity + files.edition : copy.identity;
    const auto rival = best_.find(key);
    if (rival == best_.end() || drawbacks(copy) < drawbacks(rival->second))
      best_.insert_or_assign(key, std::move(copy));
  }

  static std::tuple<bool, bool, Index, bool> drawbacks(const layouts::Copy& copy) {
    const std::vector<std::string>& editions = published(copy.files.benchmark).editions;
    return {!copy.missing_view.empty(), !copy.missing_truth.empty(),
            std::ranges::find(editions, copy.files.edition) - editions.begin(), copy.files.left.ends_with(".webp")};
  }

  std::string edition_;
  std::vector<std::pair<dev_t, ino_t>> ancestors_;
  std::map<std::string, layouts::Copy> best_;
};

/// Says how the pairs of one set fall short of a whole download.
inline void note_gaps(DataSet& data, Benchmark benchmark, bool edition_was_chosen) {
  Index training = 0, test = 0, visible_only = 0;
  std::map<std::string, Index> editions;
  for (const PairFiles& pair : data.pairs) {
    if (pair.benchmark != benchmark) continue;
    ++(pair.part == Part::test ? test : training);
    ++editions[pair.edition];
    visible_only += !pair.truth.empty() && pair.truth == pair.visible_truth ? 1 : 0;
  }
  if (editions.empty()) return;
  const Published& whole = published(benchmark);
  const auto note = [&](const auto&... parts) { data.notes.push_back(join(title(benchmark), ": ", parts...)); };
  if (training < whole.training || test < whole.test)
    note("found ", training, " of ", whole.training, " training pairs and ", test, " of ", whole.test, " test pairs");
  if (visible_only > 0) note("only the non-occluded truth is there for ", counted(visible_only, "pair"));
  for (const auto& [edition, count] : editions) {
    if (!edition_was_chosen && !edition.empty() && edition != whole.editions[0])
      note("using the edition '", edition, "' of ", counted(count, "pair"), ", for lack of '", whole.editions[0], "'");
  }
}

/// Every pair below `root` that has both views, in an order that depends only on the paths.
inline DataSet search_folder(const io::Path& root, const std::string& edition = "") {
  DataSet data = FolderSearch(root, edition).result();
  require(!data.pairs.empty() || !data.missing.empty(), root.string(), " holds no pairs",
          edition.empty() ? "" : " of the edition '" + edition + "'",
          " in the layout of Scene Flow, KITTI, Middlebury v3 or ETH3D; name other pairs in a list file");
  for (const Benchmark benchmark :
       {Benchmark::scene_flow, Benchmark::kitti2012, Benchmark::kitti2015, Benchmark::middlebury, Benchmark::eth3d}) {
    note_gaps(data, benchmark, !edition.empty());
  }
  return data;
}

}  // namespace agd::stereo
