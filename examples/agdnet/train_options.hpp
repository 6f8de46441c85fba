#pragma once

// The options of `agdnet train`, and the recipe and the network that they mean.

#include <map>
#include <string>
#include <vector>

#include "agd/stereo/recipe.hpp"
#include "agd/stereo/weights.hpp"
#include "agd/train/run.hpp"
#include "commands.hpp"

namespace app {

/// The settings that flags have changed, by their places in some struct's JSON.
struct Changes {
  using Change = std::pair<std::string, nlohmann::json>;  ///< The flag and its value.
  std::map<std::string, Change> by_place;

  template <class Settings>
  Settings applied_to(const Settings& settings) const {
    nlohmann::json all = settings;
    for (const auto& [place, change] : by_place) all.at(nlohmann::json::json_pointer(place)) = change.second;
    return all;
  }

  /// Fails unless they would change nothing.
  void require_kept(const nlohmann::json& settings, const std::string& folder) const {
    for (const auto& [place, change] : by_place) {
      const nlohmann::json& had = settings.at(nlohmann::json::json_pointer(place));
      agd::require(had == change.second, "cannot resume with another ", change.first, ": the run in ", folder, " has ",
                   had, ". A new run can start from its --weights");
    }
  }
};

struct TrainOptions {
  std::vector<std::string> data;
  std::string out, weights, model = "paper", variant, recipe_name = "modern", edition, validation;
  Changes recipe, housekeeping;
  Index validation_pairs = 40;
  bool resume = false, guided = false;
  const CLI::App* command = nullptr;

  bool given(const std::string& flag) const { return command->count(flag) > 0; }
  bool synthetic() const { return data[0] == "synthetic"; }

  /// For a new run.
  agd::stereo::Recipe chosen_recipe(Settings settings) const;
  agd::agdnet::Config chosen_network() const;
  /// Fails if a flag asks for another network than that of the resumed run.
  void require_network(const agd::agdnet::Config& config) const;
};

void add_train_options(CLI::App& command, TrainOptions& options);

}  // namespace app
