#pragma once

// The pairs that `agdnet train` learns from, and those that it is judged by.

#include <string>
#include <vector>

#include "agd/stereo/data_set.hpp"
#include "agd/stereo/scenes.hpp"
#include "train_options.hpp"
#include "training.hpp"

namespace app {

struct TrainData {
  std::vector<agd::stereo::PairFiles> training, validation;
  std::vector<std::string> notes;

  explicit TrainData(const TrainOptions& options) {
    using namespace agd::stereo;
    agd::require(options.data.size() == 1 || std::ranges::count(options.data, "synthetic") == 0,
                 "generated scenes cannot be mixed with other data; write some to a folder with 'agdnet synth'");
    if (options.synthetic()) return;
    for (const std::string& path : options.data) {
      const DataSet data = open_data_set(path, Split::all, options.edition);
      const std::size_t before = training.size();
      for (const PairFiles& pair : data.pairs)
        (belongs_to(Split::training, pair) ? training : validation).push_back(pair);
      agd::require(training.size() > before, path, " has no training pairs with truth, only held-out ones");
      notes.insert(notes.end(), data.notes.begin(), data.notes.end());
    }
  }

  /// Takes at most `most` evenly spread pairs, from `path` unless that is empty.
  void choose_validation(const std::string& path, Index most) {
    if (!path.empty()) validation = agd::stereo::open_data_set(path, agd::stereo::Split::scored).pairs;
    thin_out(validation, most);
    for (const auto& pair : validation) agd::stereo::read_pair(pair);  // A bad one fails now, not hours later.
  }

  static std::string fingerprint_of(const std::vector<agd::stereo::PairFiles>& pairs) {
    return pairs.empty() ? "generated scenes"
                         : fingerprint(pairs, [](const auto& pair) { return pair.name + ' ' + pair.edition; });
  }
};

}  // namespace app
