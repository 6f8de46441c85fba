#pragma once

// How each benchmark scores a pair. The row "all" has every pixel with truth, and "noc" the non-occluded ones.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "agd/stereo/calibration.hpp"
#include "agd/stereo/holes.hpp"
#include "agd/stereo/metrics.hpp"
#include "agd/stereo/score_table.hpp"
#include "agd/stereo/truth.hpp"

namespace agd::stereo {
namespace protocols {

/// The rows for which the pair has truth.
inline std::vector<std::pair<std::string, Tensor<float>>> regions(const PairFiles& files, const Truth& truth) {
  std::vector<std::pair<std::string, Tensor<float>>> found;
  if (truth.visible.defined()) found.emplace_back("noc", truth.visible);
  if (files.truth != files.visible_truth) found.emplace_back("all", truth.all);
  return found;
}

inline void kitti2015(ScoreTable& table, const PairFiles& files, const Truth& truth, const Tensor<float>& estimate) {
  const Tensor<float> filled = fill_holes(estimate);
  for (const auto& [region, map] : regions(files, truth)) {
    ScoreTable::Row& row = table.count_image(region);
    const auto pool = [&](const char* column, const Tensor<float>& part) {
      const Errors errors(filled, part);
      row.add(column, errors.d1(), errors.count());
    };
    if (truth.objects.defined()) {
      pool("d1_bg", restricted(map, [&](Index y, Index x) { return truth.objects(y, x) == 0; }));
      pool("d1_fg", restricted(map, [&](Index y, Index x) { return truth.objects(y, x) > 0; }));
    }
    pool("d1_all", map);
  }
}

inline void kitti2012(ScoreTable& table, const PairFiles& files, const Truth& truth, const Tensor<float>& estimate) {
  const Tensor<float> filled = fill_holes(estimate);
  for (const auto& [region, map] : regions(files, truth)) {
    const Errors errors(filled, map);
    ScoreTable::Row& row = table.count_image(region);
    for (const int limit : {2, 3, 4, 5}) row.add(join("bad", limit), errors.share_above(limit));
    row.add("epe", errors.mean());
  }
}

/// A number from the `calib.txt` beside a file.
inline double calibration(const io::Path& beside, const std::string& key, double otherwise) {
  const io::Path path = beside.parent_path() / "calib.txt";
  if (!std::filesystem::exists(path)) return otherwise;
  return io::decode_file(path, [&](std::string_view text) {
    const std::vector<double> found = numbers_of(text, key, 1);
    require(found.empty() || found[0] >= 0, key, " must be a number from 0");
    return found.empty() ? otherwise : found[0];
  });
}

/// The pair with the truth of Middlebury's full size, if that lies beside its own.
inline PairFiles at_full_size(PairFiles files) {
  const io::Path scene = io::Path(files.left).parent_path().parent_path().parent_path() / "trainingF" / files.name;
  if (files.edition.empty() || !std::filesystem::exists(scene / "disp0GT.pfm")) return files;
  files.edition = "F";
  files.truth = scene / "disp0GT.pfm";
  files.mask = std::filesystem::exists(scene / "mask0nocc.png") ? scene / "mask0nocc.png" : io::Path();
  return files;
}

/// The estimate clipped, enlarged to `size` by repeating pixels, and rounded if the truth is in whole pixels.
inline Tensor<float> middlebury_estimate(const Tensor<float>& estimate, const Shape& size, float limit, bool whole) {
  const Index scale = std::max<Index>(1, (size[1] + estimate.size(1) / 2) / estimate.size(1));
  const Index last_row = estimate.size(0) - 1, last_column = estimate.size(1) - 1;
  auto large = Tensor<float>::empty(size);
  for (const auto [y, x] : indices<2>(size)) {
    const float small = estimate(std::min(y / scale, last_row), std::min(x / scale, last_column));
    const float d = is_finite(small) ? std::clamp(small, 0.F, limit) * static_cast<float>(scale) : unknown;
    large(y, x) = whole ? std::round(d) : d;
  }
  return large;
}

inline void middlebury(ScoreTable& table, const PairFiles& files, const Truth& own, const Tensor<float>& estimate) {
  const std::set<std::string> half_weight{"PianoL", "Playroom", "Playtable", "Shelves", "Vintage"};
  const double weight = half_weight.contains(files.name) ? 0.5 : 1;
  const PairFiles full = at_full_size(files);
  const Truth truth = full.truth == files.truth ? own : Truth(full);
  const bool whole = calibration(full.truth, "isint", calibration(files.left, "isint", 0)) != 0;
  const auto limit = static_cast<float>(calibration(files.left, "ndisp", io::max_image_side));
  const Tensor<float> large = middlebury_estimate(estimate, truth.all.shape(), limit, whole);
  for (const auto& [region, map] : regions(full, truth)) {
    const Errors errors(large, map);
    if (errors.known() == 0) continue;
    const double covered = errors.count() / errors.known(), missing = 100 * (1 - covered);
    ScoreTable::Row& row = table.count_image(region);
    for (const double bad : {0.5, 1.0, 2.0, 4.0})
      row.add(join("bad", bad), covered > 0 ? errors.share_above(bad) * covered + missing : missing, weight);
    row.add("epe", errors.mean(), covered > 0 ? weight : 0);
    row.add("rms", errors.rms(), covered > 0 ? weight : 0);
    row.add("missing", missing, weight);
  }
}

inline void eth3d(ScoreTable& table, const PairFiles& files, const Truth& truth, const Tensor<float>& estimate) {
  const auto width = static_cast<float>(estimate.size(1));
  const auto plausible = restricted(estimate, [&](Index y, Index x) { return std::abs(estimate(y, x)) <= width; });
  for (const auto& [region, map] : regions(files, truth)) {
    const Errors errors(plausible, map);
    if (errors.known() == 0) continue;
    ScoreTable::Row& row = table.count_image(region);
    row.add("coverage", 100 * errors.count() / errors.known());
    if (errors.count() == 0) continue;
    for (const double bad : {0.5, 1.0, 2.0, 4.0}) row.add(join("bad", bad), errors.share_above(bad));
    row.add("epe", errors.mean());
    row.add("rms", errors.rms());
    for (const int percent : {50, 90, 95, 99}) row.add(join("q", percent), errors.quantile(percent));
  }
}

/// GwcNet's, in which published figures for Scene Flow are given.
inline void gwcnet(ScoreTable& table, const Truth& truth, const Tensor<float>& estimate) {
  const Index first_row = estimate.size(0) - 512;
  const auto positive = restricted(truth.all, [&](Index y, Index x) { return y >= first_row && truth.all(y, x) > 0; });
  const auto in_range = restricted(positive, [&](Index y, Index x) { return positive(y, x) < 192; });
  const Errors errors(fill_holes(estimate), in_range);
  if (errors.known() == 0 || 10 * errors.known() < Errors(positive, positive).known()) {
    table.count_image("skipped");
    return;
  }
  ScoreTable::Row& row = table.count_image("all");
  row.add("epe", errors.mean());
  row.add("d1", errors.d1());
  for (const int limit : {1, 2, 3}) row.add(join("bad", limit), errors.share_above(limit));
}

}  // namespace protocols

/// Middlebury's protocol is the official one only against full-size truth, so any other has the size in its name.
inline std::string protocol_name(const PairFiles& files) {
  constexpr std::array names{"list", "gwcnet", "kitti2012", "kitti2015", "middlebury", "eth3d"};
  const std::string size = files.benchmark == Benchmark::middlebury ? protocols::at_full_size(files).edition : "";
  return names[static_cast<int>(files.benchmark)] + (size.empty() || size == "F" ? "" : '-' + size);
}

/// Adds one pair to its benchmark's table. The estimate may have holes, but must have a value somewhere.
inline void add_official_scores(ScoreTable& table, const PairFiles& files, const Truth& truth,
                                const Tensor<float>& estimate) {
  if (files.benchmark == Benchmark::scene_flow) protocols::gwcnet(table, truth, estimate);
  if (files.benchmark == Benchmark::kitti2012) protocols::kitti2012(table, files, truth, estimate);
  if (files.benchmark == Benchmark::kitti2015) protocols::kitti2015(table, files, truth, estimate);
  if (files.benchmark == Benchmark::middlebury) protocols::middlebury(table, files, truth, estimate);
  if (files.benchmark == Benchmark::eth3d) protocols::eth3d(table, files, truth, estimate);
}

}  // namespace agd::stereo
