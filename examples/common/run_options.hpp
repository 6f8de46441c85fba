#pragma once

// The options that `train` has for any model.

#include <map>
#include <string>
#include <vector>

#include "agd/core/float_bits.hpp"
#include "program.hpp"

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

/// Adds options whose values become `changes`.
struct ChangeOptions {
  CLI::App& command;
  Changes& changes;

  auto change(const std::string& flag, const std::string& place) const {
    return [&all = changes, flag, place](const nlohmann::json& value) { all.by_place[place] = {flag, value}; };
  }

  void number(const std::string& flag, const std::string& place, const std::string& help) const {
    const auto finite = [flag, set = change(flag, place)](double value) {
      if (!agd::is_finite(value)) throw CLI::ValidationError(flag, "the number must be finite");
      set(value);
    };
    command.add_option_function<double>(flag, finite, help)->type_name("X");
  }

  CLI::Option* count(const std::string& flag, const std::string& place, Index low, Index high,
                     const std::string& help) const {
    return add_count(command, flag, change(flag, place), low, high, help);
  }

  void switch_off(const std::string& flag, const std::string& place, const std::string& help) const {
    command.add_flag_function(
        flag, [set = change(flag, place)](std::int64_t given) { set(given <= 0); }, help);
  }

  void toggle(const std::string& flag, const std::string& place, const std::string& help) const {
    command.add_flag_function(
        flag, [set = change(flag, place)](std::int64_t on) { set(on > 0); }, help);
  }
};

struct RunOptions {
  std::vector<std::string> data;
  std::string out, weights, recipe_name = "modern", validation;
  Changes recipe, housekeeping;
  Index validation_pairs = 40;
  bool resume = false;
  const CLI::App* command = nullptr;

  bool given(const std::string& flag) const { return command->count(flag) > 0; }
  bool mixed_precision(Settings settings) const;

  /// The recipe for a new run: `named`, as the flags change it.
  template <class Recipe>
  Recipe changed(Recipe named, Settings settings) const {
    if (given("--steps")) named.epochs = 0;
    named.mixed_precision = mixed_precision(settings);
    named = recipe.applied_to(named);
    agd::require(!given("--drop") || !named.plan.drops.empty(), "--drop needs --drops");
    return named;
  }
};

/// Adds them. Options that are added next are listed among the recipe's settings.
void add_run_options(CLI::App& command, RunOptions& options, const std::string& data_help,
                     const std::string& weights_help, const std::vector<std::string>& recipes);

}  // namespace app
