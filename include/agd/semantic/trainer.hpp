#pragma once

#include <memory>
#include <string>
#include <vector>

#include "agd/semantic/samples.hpp"
#include "agd/semantic/weights.hpp"
#include "agd/train/batches.hpp"
#include "agd/train/trainer.hpp"

namespace agd::semantic {

/// All that decides how CATs is trained. The defaults suit a short run on a CPU.
struct Recipe {
  train::Plan plan{
      .steps = 1000, .batch = 4, .rate = 5e-4, .weight_decay = 0.05, .clip = 1, .frozen_share = 1, .muon = true};
  Index epochs = 0;           ///< If not 0, it sets the plan's steps.
  double backbone_share = 0;  ///< The backbone's rate, as a share of the plan's. 0 freezes it.
  bool augmented = true;
  double warp_share = 0.25;  ///< Of the pairs, replaced by two random warps of one of their images.
  std::uint64_t seed = 0;
  bool mixed_precision = false;  ///< Whether activations and their gradients are bf16.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recipe, plan, epochs, backbone_share, augmented, warp_share, seed, mixed_precision)

/// `modern`, `paper`, or `paper-frozen`, which leaves the backbone as it is.
inline Recipe recipe_named(const std::string& name) {
  if (name == "modern") return {};
  require(name == "paper" || name == "paper-frozen", "there is no recipe called ", name);
  const train::Plan plan{.batch = 32,
                         .rate = 3e-5,
                         .warm_up = 0,
                         .drops = {0.7, 0.8, 0.9},
                         .weight_decay = 0.05,
                         .clip = 0,
                         .frozen_share = 0};
  return {.plan = plan, .epochs = 100, .backbone_share = name == "paper" ? 0.1 : 0, .warp_share = 0};
}

/// Silences a new transformer, so that training starts from the raw correlation and not from noise.
template <class Floats>
void start_at_correlation(const cats::Network<Floats>& network) {
  if (network.aggregator && network.config.residual) network.aggregator->proj.weight.assign(Floats::zeros({}));
}

/// The mean end-point error over the cells with truth, in cells.
template <class Floats>
train::Objective<Floats> objective(cats::Network<Floats> network, const Recipe& recipe) {
  network.frozen_backbone = recipe.backbone_share == 0;
  const auto terms = [](const std::vector<Floats>& batch) { return sum(known_flow(batch[2])); };
  const auto means = [=](const std::vector<Floats>& batch) {
    const Floats target = imagenet::normalize(batch[0]), source = imagenet::normalize(batch[1]);
    const Floats flow = recipe.mixed_precision ? network.template flow<bf16>(target, source) : network(target, source);
    const Floats loss = end_point_error(flow, batch[2]);
    return typename train::Objective<Floats>::Means{loss, loss};
  };
  return {
      terms, means, "each keypoint was at the same place in both images", {{backbone_prefix, recipe.backbone_share}}};
}

/// A trainer for the network on these pairs. Those without points are trained on through random warps.
template <class Device>
train::Trainer<Tensor<float, Device>> make_trainer(const NetworkOn<Device>& network, Recipe recipe,
                                                   std::vector<PairFiles> pairs,
                                                   const std::shared_ptr<Team>& team = std::make_shared<Team>()) {
  require(!pairs.empty(), "there are no pairs to train on");
  require(recipe.backbone_share >= 0, "the backbone's share of the rate cannot be negative");
  require(recipe.warp_share >= 0 && recipe.warp_share <= 1, "the share of warps must be from 0 to 1");
  recipe.plan.check(team->size);
  const Index count = std::ssize(pairs);
  if (recipe.epochs > 0) recipe.plan.set_epochs(recipe.epochs, count);
  auto make = [all = std::move(pairs), recipe, grid = network.config.grid](Index item, Random random) {
    const Sample sample = make_sample(all[item], random, recipe.augmented, grid, recipe.warp_share);
    return std::vector{sample.target, sample.source, sample.truth};
  };
  train::Trainer<Tensor<float, Device>> trainer(
      network, objective(network, recipe),
      train::ShuffledBatches<Device>(count, std::move(make), recipe.plan, recipe.seed, team), recipe.plan, team);
  trainer.metadata = weights_format.describe(network.config);
  trainer.padding = unused_tensors(network);
  return trainer;
}

}  // namespace agd::semantic
