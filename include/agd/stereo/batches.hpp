#pragma once

// A step's left views, right views and truth, on the device. A sample depends only on the seed and its number.

#include <memory>
#include <span>
#include <vector>

#include "agd/stereo/pair_files.hpp"
#include "agd/stereo/recipe.hpp"
#include "agd/stereo/scenes.hpp"
#include "agd/train/batches.hpp"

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
  if (std::ranges::any_of(values(pair.left), [](float value) { return value > least_white; })) return pair;
  const float gain = exposure_gain(std::max(std::ranges::max(values(pair.left)), std::ranges::max(values(pair.right))));
  for (const Tensor<float>& view : {pair.left, pair.right}) {
    for (float& value : values(view)) value *= gain;
  }
  return pair;
}

template <class Device>
train::ShuffledBatches<Device> pair_batches(std::vector<PairFiles> pairs, const Recipe& recipe,
                                            std::shared_ptr<Team> team) {
  const Index count = std::ssize(pairs);
  auto make = [all = std::move(pairs), settings = recipe.crop](Index item, Random random) {
    const Pair crop = augment(read_exposed(all[item]), settings, random);
    return std::vector{crop.left, crop.right, crop.disparity};
  };
  return {count, std::move(make), recipe.plan, recipe.seed, std::move(team)};
}

}  // namespace agd::stereo
