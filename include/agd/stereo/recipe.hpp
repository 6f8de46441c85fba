#pragma once

#include <string>

#include "agd/stereo/augment.hpp"
#include "agd/train/plan.hpp"

namespace agd::stereo {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Augmentation, height, width, min_scale, max_scale, stretch, vertical_offset, blur,
                                   color, view_color, noise, erase_chance)

/// All that decides how AGDNet is trained. The defaults suit generated scenes on a CPU.
struct Recipe {
  train::Plan plan{};
  Augmentation crop{96, 256};  ///< Generated scenes take only its size.
  Index range = 96;
  Index epochs = 0;                                         ///< If not 0, it sets the plan's steps.
  double distribution_weight = 1, regression_weight = 0.2;  ///< Of the loss on the distribution, and of the paper's.
  std::uint64_t seed = 0;
  bool mixed_precision = false;  ///< Whether activations and their gradients are bf16.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recipe, plan, crop, range, epochs, distribution_weight, regression_weight, seed,
                                   mixed_precision)

/// The paper's: plain Adam, its own loss, and a crop as the only augmentation.
inline Recipe paper_recipe(Index epochs, std::vector<double> drop_epochs, double drop) {
  for (double& epoch : drop_epochs) epoch /= static_cast<double>(epochs);
  const train::Plan plan{
      .batch = 6, .warm_up = 0, .drops = drop_epochs, .drop = drop, .weight_decay = 0, .clip = 0, .frozen_share = 0};
  return {plan, {256, 512}, 192, epochs, 0, 1};
}

/// `sceneflow`, `kitti2012`, `kitti2015`, `modern` or `finetune`, for real pairs.
inline Recipe recipe_named(const std::string& name) {
  if (name == "sceneflow") return paper_recipe(40, {10, 15, 20, 25, 30, 32, 34, 36, 38}, 0.5);
  if (name == "kitti2012" || name == "kitti2015") return paper_recipe(300, {200}, 0.1);
  if (name == "modern") return {{.steps = 100'000, .batch = 6, .frozen_share = 0.1}, Augmentation::full(256, 512), 192};
  require(name == "finetune", "there is no recipe called ", name);
  return {{.steps = 400, .batch = 2, .rate = 2e-4, .frozen_share = 1}, Augmentation::full(160, 384), 192};
}

}  // namespace agd::stereo
