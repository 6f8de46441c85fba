#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "agd/io/zip.hpp"
#include "agd/stereo/pair_files.hpp"

namespace agd::stereo {

/// Where a pair's map goes in a submission. It is empty for a set that has no server.
inline std::string submitted_name(const PairFiles& files, const std::string& method) {
  switch (files.benchmark) {
    case Benchmark::kitti2012:
      return files.name + ".png";
    case Benchmark::kitti2015:
      return "disp_0/" + files.name + ".png";
    case Benchmark::middlebury:
      return join(files.part == Part::test ? "test" : "training", files.edition, '/', files.name, "/disp0", method,
                  ".pfm");
    case Benchmark::eth3d:
      return "low_res_two_view/" + files.name + ".pfm";
    default:
      return "";
  }
}

/// Writes the files that a benchmark's server takes into a folder, and the same into `submission.zip` there.
class Submission {
 public:
  /// The folder must exist. `method` is the name by which Middlebury lists the results.
  Submission(io::Path folder, std::string method)
      : folder_(std::move(folder)), method_(std::move(method)), archive_(archive_path()) {}

  void add(const PairFiles& files, const Tensor<float>& estimate, double seconds) {
    io::Path name = submitted_name(files, method_);
    require(!name.empty(), "no server takes submissions for ", title(files.benchmark));
    require(names_.insert(name).second, "cannot submit ", files.left, ": another pair is named ", files.name, " too");
    io::require_not_input(folder_ / name, {files.left, files.right, files.truth, files.visible_truth});
    if (is_kitti(files.benchmark)) return write(name, encode_kitti(clipped_for_kitti(estimate)));
    write(name, io::encode_pfm(estimate));
    if (files.benchmark == Benchmark::eth3d) {
      write(name.replace_extension("txt"), "runtime " + join(std::fixed, seconds) + '\n');
    } else {
      write(name.replace_filename("time" + method_ + ".txt"), join(std::fixed, seconds) + '\n');
    }
  }

  io::Path archive_path() const { return folder_ / "submission.zip"; }
  void commit() { archive_.commit(); }

 private:
  static Tensor<float> clipped_for_kitti(const Tensor<float>& estimate) {
    Tensor<float> clipped = estimate.clone();
    for_each(
        Cpu{}, [](float& d) { d = is_finite(d) ? std::clamp(d, 0.F, 256.F) : d; }, clipped.view());
    return clipped;
  }

  void write(const io::Path& name, std::string_view bytes) {
    io::make_folder((folder_ / name).parent_path());
    io::write_file(folder_ / name, bytes);
    archive_.add(name, bytes);
  }

  io::Path folder_;
  std::string method_;
  std::set<std::string> names_;
  io::ZipWriter archive_;
};

}  // namespace agd::stereo
