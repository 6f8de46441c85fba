#pragma once

// The folders in which the publishers ship their data sets. Each function lists the pairs of one folder, if it is of
// that layout. They read listings and open no file, so that a large set opens quickly.

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "agd/stereo/pair_files.hpp"

namespace agd::stereo::layouts {

/// The names in a folder, but for hidden ones. A folder that is not there has none.
struct Listing {
  std::string path;
  std::set<std::string> files, folders;

  explicit Listing(std::string folder) : path(std::move(folder)) {
    namespace fs = std::filesystem;
    std::error_code error;
    for (const auto& entry : fs::directory_iterator(path, fs::directory_options::skip_permission_denied, error)) {
      std::string name = entry.path().filename();
      if (!name.starts_with('.')) (entry.is_directory(error) ? folders : files).insert(std::move(name));
    }
  }

  std::string operator/(const std::string& name) const { return path + '/' + name; }
  std::string if_present(const std::string& name) const { return files.contains(name) ? *this / name : ""; }
};

/// One copy of a pair.
struct Copy {
  std::string identity;  ///< The same for all editions of the pair.
  PairFiles files;
  std::string missing_view, missing_truth;

  Copy(std::string pair_identity, PairFiles pair) : identity(std::move(pair_identity)), files(std::move(pair)) {}

  void find_views(const Listing& lefts, const std::string& left, const Listing& rights, const std::string& right) {
    files.left = lefts.if_present(left);
    files.right = rights.if_present(right);
    missing_view = files.left.empty() ? lefts / left : files.right.empty() ? rights / right : "";
  }

  /// Scene Flow's test pairs have truth. Those of the other sets are not meant to.
  void find_truth(const Listing& truths, const std::string& name) {
    if (truths.files.contains(name)) files.truth = truths / name;
    if (files.truth.empty() && (files.part != Part::test || files.benchmark == Benchmark::scene_flow))
      missing_truth = truths / name;
  }
};

inline std::set<std::string> in_either(const Listing& a, const Listing& b) {
  std::set<std::string> names = a.files;
  names.insert(b.files.begin(), b.files.end());
  return names;
}

/// `<pass>/<sequence>/{left,right}/NNNN.png` or `.webp`, and `disparity/<sequence>/left/NNNN.pfm`.
inline std::vector<Copy> scene_flow(const Listing& folder) {
  if (!folder.folders.contains("left") && !folder.folders.contains("right")) return {};
  // Archives that are unpacked into folders of their own names have the pass in their path twice.
  std::string beside_pass, beside_archive, pass, sequence;
  io::Path walked, renamed;
  for (const io::Path& step : io::Path(folder.path)) {
    const std::string name = step;
    const std::size_t start = std::min(name.rfind("frames_finalpass"), name.rfind("frames_cleanpass"));
    const bool is_pass = start != std::string::npos;
    renamed /= is_pass ? name.substr(0, start) + "disparity" : name;
    if (is_pass) {
      beside_pass = walked / renamed.filename();
      beside_archive = renamed;
      pass = name.substr(start + std::string_view("frames_").size(), 5);
    }
    sequence = is_pass ? "/" : join(sequence, name, '/');
    walked /= step;
  }
  if (pass.empty()) return {};

  std::string maps = beside_pass;
  for (const std::string& other : {beside_archive, (io::Path(maps).parent_path() / "frames_disparity").string()}) {
    if (!std::filesystem::exists(maps) && std::filesystem::exists(other)) maps = other;
  }
  const Listing lefts(folder / "left"), rights(folder / "right"), truths(maps + sequence + "left");
  const Part part = sequence.find("/TEST/") == std::string::npos ? Part::training : Part::test;
  std::vector<Copy> copies;
  for (const std::string& image : in_either(lefts, rights)) {
    if (!image.ends_with(".png") && !image.ends_with(".webp")) continue;
    const std::string frame = image.substr(0, image.rfind('.')), name = join(sequence.substr(1), "left/", frame);
    Copy& copy = copies.emplace_back(truths / frame, PairFiles{name, "", "", "", Benchmark::scene_flow, part, pass});
    copy.find_views(lefts, image, rights, image);
    copy.find_truth(truths, frame + ".pfm");
  }
  return copies;
}

/// The pairs that GwcNet holds out.
inline bool is_kitti_validation(Benchmark benchmark, int number) {
  constexpr std::array of_2015{1, 6, 26, 38, 43, 49, 67, 81, 89, 109, 122, 129, 132, 141, 152, 159, 171, 179, 184, 187};
  return benchmark == Benchmark::kitti2012 ? number >= 180 : std::ranges::binary_search(of_2015, number);
}

/// `training/` or `testing/`, with a folder for each view and each kind of truth.
inline std::vector<Copy> kitti(const Listing& folder) {
  struct Layout {
    Benchmark benchmark;
    const char *edition, *left, *right, *truth, *visible_truth;
  };
  constexpr std::array<Layout, 3> known{
      {{Benchmark::kitti2015, "", "image_2", "image_3", "disp_occ_0", "disp_noc_0"},
       {Benchmark::kitti2012, "color", "colored_0", "colored_1", "disp_occ", "disp_noc"},
       {Benchmark::kitti2012, "grey", "image_0", "image_1", "disp_occ", "disp_noc"}}};
  std::vector<Copy> copies;
  for (const Layout& layout : known) {
    if (!folder.folders.contains(layout.left) && !folder.folders.contains(layout.right)) continue;
    const Listing lefts(folder / layout.left), rights(folder / layout.right), truths(folder / layout.truth),
        visible(folder / layout.visible_truth), objects(folder / "obj_map");
    for (const std::string& image : in_either(lefts, rights)) {
      if (!image.ends_with("_10.png")) continue;
      const bool held_out = is_kitti_validation(layout.benchmark, std::atoi(image.c_str()));
      const Part part = folder.path.ends_with("/testing") ? Part::test : held_out ? Part::validation : Part::training;
      Copy& copy = copies.emplace_back(
          truths / image, PairFiles{io::Path(image).stem(), "", "", visible.if_present(image), layout.benchmark, part,
                                    layout.edition, visible.if_present(image), objects.if_present(image)});
      copy.find_views(lefts, image, rights, image);
      copy.find_truth(truths, image);
    }
  }
  return copies;
}

/// A scene of Middlebury or ETH3D, which use the same file names. ETH3D's truth may be in a parallel folder.
inline std::vector<Copy> scene(const Listing& folder) {
  if (!folder.files.contains("im0.png") && !folder.files.contains("im1.png")) return {};
  const io::Path parent = io::Path(folder.path).parent_path();
  const std::string name = io::Path(folder.path).filename(), group = parent.filename();
  const bool eth3d = group.starts_with("two_view") || folder.files.contains("cameras.txt");
  const bool sized = !eth3d && (group.starts_with("training") || group.starts_with("test")) &&
                     std::string_view("QHF").find(group.back()) != std::string_view::npos;
  const std::string size = sized ? group.substr(group.size() - 1) : "";
  const bool test = group == "test" + size || group == "two_view_test";
  Copy copy(
      parent.parent_path() / group.substr(0, group.size() - size.size()) / name,
      {name, "", "", "", eth3d ? Benchmark::eth3d : Benchmark::middlebury, test ? Part::test : Part::training, size});
  copy.find_views(folder, "im0.png", folder, "im1.png");
  const Listing parallel(join(parent.string(), "_gt/", name));
  const Listing& truths = parallel.files.empty() ? folder : parallel;
  copy.find_truth(truths, "disp0GT.pfm");
  copy.files.mask = truths.if_present("mask0nocc.png");
  return {copy};
}

}  // namespace agd::stereo::layouts
