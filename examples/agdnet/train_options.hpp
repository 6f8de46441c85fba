#pragma once

// The options of `agdnet train`, and the recipe and the network that they mean.

#include <string>
#include <vector>

#include "agd/stereo/recipe.hpp"
#include "agd/stereo/weights.hpp"
#include "commands.hpp"
#include "run_options.hpp"

namespace app {

struct TrainOptions : RunOptions {
  std::string model = "paper", variant, edition;
  bool guided = false;

  bool synthetic() const { return data[0] == "synthetic"; }

  /// For a new run.
  agd::stereo::Recipe chosen_recipe(Settings settings) const;
  agd::agdnet::Config chosen_network() const;
  /// Fails if a flag asks for another network than that of the resumed run.
  void require_network(const agd::agdnet::Config& config) const;
};

void add_train_options(CLI::App& command, TrainOptions& options);

}  // namespace app
