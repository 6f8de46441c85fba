#pragma once

// Opening any data set by its path. This header needs matio.

#include <set>
#include <string>
#include <vector>

#include "agd/semantic/layouts.hpp"
#include "agd/semantic/pck.hpp"

namespace agd::semantic {

struct DataSet {
  std::string title;
  Protocol protocol;
  bool has_splits;  ///< Otherwise each split means all pairs.
  std::vector<PairFiles> pairs;
  std::vector<std::string> notes{};  ///< For the user.

  /// Keeps the pairs of these classes. "car" also means "car(G)".
  void keep_classes(const std::vector<std::string>& wanted) {
    const auto is_of = [](const PairFiles& pair, const std::string& name) {
      return pair.category == name || pair.category.starts_with(name + '(');
    };
    std::erase_if(pairs, [&](const PairFiles& pair) {
      return !wanted.empty() && std::ranges::none_of(wanted, [&](const auto& name) { return is_of(pair, name); });
    });
    for (const std::string& name : wanted) {
      require(std::ranges::any_of(pairs, [&](const auto& pair) { return is_of(pair, name); }), "no pair in ", title,
              " is of the class ", name);
    }
  }
};

/// Whether it has a folder named as PF-WILLOW's classes are, and keypoints for that.
inline bool is_willow(const io::Path& folder) {
  const bool listed = !willow::find_list(folder).empty();
  return std::ranges::any_of(sorted_entries(folder), [listed](const io::Path& entry) {
    const auto is_class = [name = entry.filename().string()](const char* kind) { return name.starts_with(kind); };
    const auto is_matlab = [](const io::Path& file) { return file.extension() == ".mat"; };
    return std::ranges::any_of(std::array{"car(", "duck(", "motorbike(", "winebottle("}, is_class) &&
           std::filesystem::is_directory(entry) && (listed || std::ranges::any_of(sorted_entries(entry), is_matlab));
  });
}

/// The images in a folder and below it, without points.
inline std::vector<PairFiles> unlabelled_images(const io::Path& folder) {
  std::set<io::Path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    require(io::extension(entry) != ".mat" && entry.path().filename() != "PairAnnotation", folder.string(),
            " is not laid out as a benchmark, but has annotations, which would go unused: ", entry.path().string());
    if (io::is_image_name(entry)) files.insert(entry);
  }
  std::vector<PairFiles> images;
  for (const io::Path& file : files) {
    const io::Path name = file.lexically_relative(folder);
    images.push_back({name, name.parent_path(), {file}, {file}});
  }
  return images;
}

/// A benchmark's folder, a CSV file of pairs, or a folder of images. A split that a benchmark lacks has no pairs.
inline DataSet open_data_set(const io::Path& path, Split split) {
  namespace fs = std::filesystem;
  DataSet data{path, Protocol::pf_pascal, false, {}};
  if (!fs::is_directory(path)) {
    data.pairs = io::decode_file(path, [&](std::string_view bytes) { return decode_pairs(bytes, path.parent_path()); });
  } else if (fs::exists(path / "PairAnnotation")) {
    data = {"SPair-71k", Protocol::spair, true, spair::read(path, split)};
  } else if (is_willow(path)) {
    data = {"PF-WILLOW", Protocol::pf_willow, false, willow::read(path)};
  } else if (!first_present(path, {"trn_pairs.csv", "train_pairs.csv", "val_pairs.csv", "test_pairs.csv"}).empty()) {
    data = {"PF-PASCAL", Protocol::pf_pascal, true, pascal::read(path, split)};
  } else {
    data.pairs = unlabelled_images(path);
    require(!data.pairs.empty(), path.string(), " is not SPair-71k, PF-PASCAL or PF-WILLOW, and holds no images");
    data.notes.push_back(join(path.string(), " has no keypoints, so its ", counted(std::ssize(data.pairs), "image"),
                              " will be matched to random warps"));
    return data;
  }
  const auto empty = Index(std::erase_if(data.pairs, [](const PairFiles& pair) { return pair.is_unlabelled(); }));
  if (empty > 0) data.notes.push_back(join("left out ", counted(empty, "pair"), " with no keypoint in both images"));
  for (const PairFiles& pair : data.pairs) {
    for (const std::string& file : {pair.source.path, pair.target.path})
      require(fs::exists(file), "there is no file ", file);
  }
  return data;
}

}  // namespace agd::semantic
