#pragma once

#include <memory>
#include <vector>

#include "agd/stereo/batches.hpp"
#include "agd/stereo/distribution_loss.hpp"
#include "agd/stereo/weights.hpp"
#include "agd/train/trainer.hpp"

namespace agd::stereo {

/// The recipe's loss and the last head's error, both as means over the pixels with truth.
template <class Floats>
train::Objective<Floats> objective(const agdnet::Network<Floats>& network, const Recipe& recipe) {
  const Index range = recipe.range;
  const KnownTruth<float> is_known{static_cast<float>(range)};
  const auto terms = [=](const std::vector<Floats>& batch) { return sum(map(is_known, batch[2])); };
  const auto means = [=](const std::vector<Floats>& batch) {
    const Floats left = imagenet::normalize(batch[0]), right = imagenet::normalize(batch[1]), truth = batch[2].dense();
    const auto estimates = recipe.mixed_precision ? network.template estimates<bf16>(left, right, range)
                                                  : network.estimates(left, right, range);
    Floats loss = static_cast<float>(recipe.regression_weight) * agdnet::loss(estimates, truth, range);
    if (recipe.distribution_weight != 0) {
      loss = loss + float(recipe.distribution_weight) * distribution_loss(estimates, truth, range, network.config);
    }
    const Floats known = map(is_known, truth);
    const Floats errors = reduce(Add{}, {}, MaskedDistance{}, estimates.back().disparity, truth, known);
    return typename train::Objective<Floats>::Means{loss, map(DivideOrZero{}, errors, sum_to({}, known))};
  };
  return {terms, means, join("no truth was between 0 and the range of ", range, " px (--max-disparity)")};
}

/// A trainer for the network on these pairs or, if there are none, on generated scenes.
template <class Device>
train::Trainer<Tensor<float, Device>> make_trainer(const NetworkOn<Device>& network, Recipe recipe,
                                                   std::vector<PairFiles> pairs = {},
                                                   const std::shared_ptr<Team>& team = std::make_shared<Team>()) {
  using Trainer = train::Trainer<Tensor<float, Device>>;
  const Index height = recipe.crop.height, width = recipe.crop.width;
  require(std::min({height, width, recipe.range}) > 0 && (height | width | recipe.range) % Network::multiple == 0,
          "the crop ", height, "x", width, " and the disparity range ", recipe.range, " must be positive multiples of ",
          Network::multiple);
  require(std::min(recipe.distribution_weight, recipe.regression_weight) >= 0 &&
              recipe.distribution_weight + recipe.regression_weight > 0,
          "the weights of the two losses cannot be negative, nor both 0");
  recipe.crop.check();
  recipe.plan.check(team->size);
  if (recipe.epochs > 0) {
    require(!pairs.empty(), "generated scenes have no epochs; give the number of steps");
    recipe.plan.set_epochs(recipe.epochs, std::ssize(pairs));
  }
  typename Trainer::Batches batches = SceneBatches<Device>{recipe, team};
  if (!pairs.empty()) batches = pair_batches<Device>(std::move(pairs), recipe, team);
  Trainer trainer(network, objective(network, recipe), batches, recipe.plan, team);
  trainer.metadata = describe(network.config);
  return trainer;
}

}  // namespace agd::stereo
