#pragma once

// SPair-71k, PF-PASCAL and PF-WILLOW, as their publishers lay them out.

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "agd/core/map.hpp"
#include "agd/io/matlab.hpp"
#include "agd/semantic/point_files.hpp"

namespace agd::semantic {

enum class Split { training, validation, test };

/// The first of these files that the folder has, or an empty path.
inline io::Path first_present(const io::Path& folder, std::initializer_list<std::string> names) {
  for (const std::string& name : names) {
    if (std::filesystem::exists(folder / name)) return folder / name;
  }
  return {};
}

inline std::string short_name(Split split) { return std::array{"trn", "val", "test"}[static_cast<int>(split)]; }

inline std::set<io::Path> sorted_entries(const io::Path& folder) {
  std::set<io::Path> entries;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (!entry.path().filename().string().starts_with('.')) entries.insert(entry.path());
  }
  return entries;
}

/// Calls `use(row)` for each row below the headings.
template <class Use>
void for_each_listed(const io::Path& list, std::size_t columns, const Use& use) {
  io::decode_file(list, [&](std::string_view bytes) {
    const std::vector<io::Row> rows = io::decode_table(bytes, columns);
    for (std::size_t i = 1; i < rows.size(); ++i) {
      if (!rows[i].cells.empty()) rows[i].read([&] { use(rows[i]); });
    }
  });
}

inline PairFiles published_pair(const std::string& category, const io::Path& source, const io::Path& target) {
  return {.name = join(category, '/', source.stem().string(), '-', target.stem().string()),
          .category = category,
          .source = {source},
          .target = {target},
          .published = true};
}

namespace spair {

inline PairFiles decode_pair(std::string_view bytes, const io::Path& root) try {
  const auto fields = nlohmann::json::parse(bytes);
  const std::string category = fields.at("category");
  const io::Path images = root / "JPEGImages" / category;
  PairFiles pair = published_pair(category, images / fields.at("src_imname"), images / fields.at("trg_imname"));
  const auto point = [](const nlohmann::json& list, int first = 0) {
    return Point{list.at(first), list.at(first + 1)};
  };
  pair.source.box = {point(fields.at("src_bndbox")), point(fields.at("src_bndbox"), 2)};
  pair.target.box = {point(fields.at("trg_bndbox")), point(fields.at("trg_bndbox"), 2)};
  const auto &sources = fields.at("src_kps"), &targets = fields.at("trg_kps");
  require(sources.size() == targets.size(), "src_kps and trg_kps differ in length");
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (!sources.at(i).is_null() && !targets.at(i).is_null()) pair.add(point(sources[i]), point(targets[i]));
  }
  return pair;
} catch (const nlohmann::json::exception& error) {
  fail("it is damaged: ", error.what());
}

inline std::vector<PairFiles> read(const io::Path& root, Split split) {
  const io::Path list = first_present(root / "Layout/large", {short_name(split) + ".txt"});
  if (list.empty()) return {};
  std::vector<PairFiles> pairs;
  for (const io::Row& row : io::decode_file(list, [](std::string_view bytes) { return io::decode_table(bytes, 1); })) {
    const io::Path file = root / "PairAnnotation" / short_name(split) / join(row[0], ".json");
    pairs.push_back(io::decode_file(file, [&](std::string_view bytes) { return decode_pair(bytes, root); }));
  }
  return pairs;
}

}  // namespace spair

namespace pascal {

inline constexpr std::array classes{
    "aeroplane",   "bicycle", "bird",  "boat",      "bottle", "bus",         "car",   "cat",  "chair", "cow",
    "diningtable", "dog",     "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor"};

inline Annotated read_annotation(const io::Path& file) {
  const Tensor<double> points = io::read_matlab_matrix(file, "kps"), box = io::read_matlab_matrix(file, "bbox").dense();
  require(points.size(1) == 2 && box.count() == 4 && is_finite(sum_to({}, box).item()), file.string(),
          " must hold kps of K x 2 and bbox of 1 x 4");
  Annotated side{.path = "", .box = Box{{box.data()[0], box.data()[1]}, {box.data()[2], box.data()[3]}}};
  for (Index i = 0; i < points.size(0); ++i) side.points.push_back({points(i, 0), points(i, 1)});
  return side;
}

inline std::vector<PairFiles> read(const io::Path& root, Split split) {
  const std::string name = short_name(split) + "_pairs.csv";
  const io::Path list = first_present(root, {name, split == Split::training ? "train_pairs.csv" : name});
  if (list.empty()) return {};
  std::vector<PairFiles> pairs;
  for_each_listed(list, 3, [&](const io::Row& row) {
    const double number = io::to_number(row[2]).value_or(0);
    require(number >= 1 && number <= classes.size(), "the class must be from 1 to 20, not '", row[2], "'");
    const auto image = [&](int column) { return root / "JPEGImages" / io::Path(row[column]).filename(); };
    PairFiles& pair = pairs.emplace_back(published_pair(classes[std::size_t(number) - 1], image(0), image(1)));
    const auto annotation = [&](int column) {
      return read_annotation(root / "Annotations" / pair.category / image(column).filename().replace_extension(".mat"));
    };
    const Annotated source = annotation(0), target = annotation(1);
    require(source.points.size() == target.points.size(), "the two images have lists of keypoints of other lengths");
    for (std::size_t i = 0; i < source.points.size(); ++i) pair.add(source.points[i], target.points[i]);
    pair.source.box = source.box;
    pair.target.box = target.box;
    pair.mirrored = split == Split::training && row[3] == "1";
  });
  return pairs;
}

}  // namespace pascal

namespace willow {

inline io::Path find_list(const io::Path& root) { return first_present(root, {"test_pairs.csv", "test_pairs_pf.csv"}); }

inline std::vector<PairFiles> read_listed(const io::Path& root, const io::Path& list) {
  constexpr std::size_t points = 10;
  std::vector<PairFiles> pairs;
  for_each_listed(list, 2 + 4 * points, [&](const io::Row& row) {
    const auto image = [&](int column) {
      const io::Path listed(row[column]);
      return root / listed.parent_path().filename() / listed.filename();
    };
    PairFiles& pair = pairs.emplace_back(published_pair(image(0).parent_path().filename(), image(0), image(1)));
    const auto point = [&](std::size_t x) { return Point{coordinate(row[x]), coordinate(row[x + points])}; };
    for (std::size_t i = 2; i < 2 + points; ++i) pair.add(point(i), point(i + 2 * points));
  });
  return pairs;
}

/// Without a list, any two images of a class are a pair, in both orders.
inline std::vector<PairFiles> read(const io::Path& root) {
  const io::Path list = find_list(root);
  if (!list.empty()) return read_listed(root, list);
  std::vector<PairFiles> pairs;
  for (const io::Path& folder : sorted_entries(root)) {
    if (!std::filesystem::is_directory(folder)) continue;
    std::map<io::Path, Tensor<double>> images;
    for (io::Path file : sorted_entries(folder)) {
      if (file.extension() != ".mat") continue;
      const Tensor<double> points = io::read_matlab_matrix(file, "pts_coord");
      require(points.size(0) == 2 && (images.empty() || points.shape() == images.begin()->second.shape()),
              file.string(), " must hold pts_coord of 2 x K, with one K for its class");
      images[file.replace_extension(".png")] = points;
    }
    for (const auto& [source, from] : images) {
      for (const auto& [target, to] : images) {
        if (source == target) continue;
        PairFiles& pair = pairs.emplace_back(published_pair(folder.filename(), source, target));
        for (Index i = 0; i < from.size(1); ++i) pair.add({from(0, i), from(1, i)}, {to(0, i), to(1, i)});
      }
    }
  }
  return pairs;
}

}  // namespace willow
}  // namespace agd::semantic
