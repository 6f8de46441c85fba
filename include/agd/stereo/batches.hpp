#pragma once

// A step's left views, right views and truth, on the device. A sample depends only on the seed and its number.

#include <memory>
#include <span>
#include <vector>

#include "agd/stereo/pair_files.hpp"
#include "agd/stereo/recipe.hpp"
#include "agd/stereo/scenes.hpp"
#include "agd/train/loader.hpp"

namespace agd::stereo {

template <class Device>
struct SceneBatches {
  Recipe recipe;
  std::shared_ptr<Team> team;

  std::vector<Tensor<float, Device>> operator()(Index step) const {
    std::vector<Random> sources;
    for (const Index sample : recipe.plan.samples(step, *team)) sources.emplace_back(recipe.seed, sample);
    const auto scenes = render_scenes(sources, recipe.crop.height, recipe.crop.width, recipe.range, Device{});
    return {scenes.left, scenes.right, scenes.disparity};
  }
};

/// A pair as bright as a matcher makes it. It uses the calling thread alone.
inline Pair read_exposed(const PairFiles& files) {
  Pair pair = read_pair(files);
  const auto values = [](const Tensor<float>& view) { return std::span(view.data(), view.count()); };
  // Nearly every pair leaves here, after a few pixels.
  if (std::ranges::any_of(values(pair.left), [](float value) { return value >= least_white; })) return pair;
  const float gain = exposure_gain(std::max(std::ranges::max(values(pair.left)), std::ranges::max(values(pair.right))));
  for (const Tensor<float>& view : {pair.left, pair.right}) {
    for (float& value : values(view)) value *= gain;
  }
  return pair;
}

/// Reads and augments the crops of the next few steps while this one runs.
template <class Device>
class PairBatches {
  using Floats = Tensor<float, Device>;

 public:
  PairBatches(std::vector<PairFiles> pairs, const Recipe& recipe, std::shared_ptr<Team> team)
      : pairs_(std::move(pairs)),
        recipe_(recipe),
        team_(std::move(team)),
        epochs_(std::ssize(pairs_), recipe.plan.batch, recipe.seed) {}

  std::vector<Floats> operator()(Index step) {
    if (std::exchange(expected_, -1) != step) {
      loader_.clear();
      requested_ = step;
    }
    const Index count = std::ssize(recipe_.plan.samples(step, *team_));
    for (; requested_ < std::min(recipe_.plan.steps, step + 2 + 2 * workers_ / count); ++requested_)
      request(requested_);
    std::vector<Floats> left, right, truth;
    for (Index i = 0; i < count; ++i) {
      const Pair crop = loader_.take();
      left.push_back(crop.left.to(Device{}));
      right.push_back(crop.right.to(Device{}));
      truth.push_back(crop.disparity.to(Device{}));
    }
    expected_ = step + 1;
    return {stack(left), stack(right), stack(truth)};
  }

 private:
  void request(Index step) {
    for (const Index sample : recipe_.plan.samples(step, *team_)) {
      loader_.request([files = pairs_[epochs_.item(sample)], crop = recipe_.crop,
                       random = Random(recipe_.seed, sample)] { return augment(read_exposed(files), crop, random); });
    }
  }

  std::vector<PairFiles> pairs_;
  Recipe recipe_;
  std::shared_ptr<Team> team_;
  train::Epochs epochs_;
  Index expected_ = -1, requested_ = 0;
  /// A GPU leaves all cores free. Where one thread was asked for, no other is started.
  int workers_ = Floats::on_cpu ? threads() / 2 : threads() - 1;
  train::Loader<Pair> loader_{workers_};
};

}  // namespace agd::stereo
