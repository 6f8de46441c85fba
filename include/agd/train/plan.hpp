#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <vector>

#include "agd/core/team.hpp"

namespace agd::train {

/// How any model is optimised. The defaults are AdamW with one cycle of the rate, and clipped gradients.
struct Plan {
  Index steps = 10000;
  Index batch = 3;       ///< The samples of a step, over all ranks.
  Index accumulate = 1;  ///< They pass in this many parts, each with its own batch statistics.
  double rate = 1e-3;
  double warm_up = 0.05;        ///< The share of the steps over which the rate rises from 0.
  std::vector<double> drops{};  ///< The shares after which it is multiplied by `drop`. With none, it falls evenly to 0.
  double drop = 0.5;
  double weight_decay = 0.01;
  double clip = 2;            ///< The largest norm of the gradients, or 0 for no limit.
  double frozen_share = 0.2;  ///< The last share of the steps, in which batch norm behaves as in inference.
  double average = 0;         ///< If not 0, the result is a moving average of the weights, with this decay.
  bool muon = false;          ///< Whether Muon trains the filters.

  void check(int ranks) const {
    require(steps > 0 && batch > 0 && rate > 0, "the steps, the batch and the rate must be positive");
    require(accumulate > 0 && batch / accumulate >= ranks, "a batch of ", batch, " is too small for ",
            counted(accumulate, "part"), " on ", counted(ranks, "rank"));
    require(weight_decay >= 0 && clip >= 0, "the weight decay and the clipping norm cannot be negative");
    const auto require_share = [](const char* name, double share) {
      require(share >= 0 && share <= 1, name, " must be from 0 to 1, not ", share);
    };
    require_share("the warm-up", warm_up);
    require_share("the frozen share", frozen_share);
    require_share("the rate's drop", drop);
    for (const double share : drops) require_share("the share of the steps before a drop", share);
    require(average >= 0 && average < 1, "the average's decay must be from 0 to below 1, not ", average);
  }

  void set_epochs(Index epochs, Index samples) { steps = epochs * std::max<Index>(1, samples / batch); }

  /// How far the run is in the middle of a step, which counts from 0.
  double progress(Index step) const { return (static_cast<double>(step) + 0.5) / static_cast<double>(steps); }

  double rate_share(Index step) const {
    const double done = progress(step);
    if (done < warm_up) return done / warm_up;
    if (drops.empty()) return (1 - done) / (1 - warm_up);
    return std::pow(drop, std::ranges::count_if(drops, [done](double share) { return done > share; }));
  }

  /// Small batches have noisy statistics, so the weights get some time to settle on the ones that inference uses.
  bool frozen(Index step) const { return progress(step) > 1 - frozen_share; }

  /// The new weights' share in the average. It starts high, so that the first weights are soon forgotten.
  double average_share(Index step) const { return std::max(1 - average, 9 / (static_cast<double>(step) + 10)); }

  /// A rank's samples in one part of a step, from `first` to before `last`, and their share of that part.
  struct Shard {
    Index first, last;
    double share;
  };

  /// The parts are the same for any number of ranks.
  std::vector<Shard> shards(const Team& team) const {
    std::vector<Shard> own;
    for (Index part = 0; part < accumulate; ++part) {
      const Index start = batch * part / accumulate, count = batch * (part + 1) / accumulate - start;
      const Index first = count * team.rank / team.size, last = count * (team.rank + 1) / team.size;
      own.push_back({start + first, start + last, static_cast<double>(last - first) / static_cast<double>(count)});
    }
    return own;
  }

  /// The numbers, within the whole run, of a rank's samples in a step.
  std::vector<Index> samples(Index step, const Team& team) const {
    std::vector<Index> numbers;
    for (const Shard& shard : shards(team)) {
      for (Index i = shard.first; i < shard.last; ++i) numbers.push_back(step * batch + i);
    }
    return numbers;
  }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Plan, steps, batch, accumulate, rate, warm_up, drops, drop, weight_decay, clip,
                                   frozen_share, average, muon)

}  // namespace agd::train
