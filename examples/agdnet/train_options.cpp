#include "train_options.hpp"

#include "agd/stereo/match.hpp"
#include "config_file.hpp"
#include "data_options.hpp"

namespace app {
namespace {

using namespace agd;

struct Variant {
  bool sca, mca;
  Matching volume;
};

const std::map<std::string, Variant> variants{{"base", {false, false, Matching::correlation}},
                                              {"base-gd", {false, false, Matching::distance}},
                                              {"base-sca", {true, false, Matching::correlation}},
                                              {"base-sca-mca", {true, true, Matching::correlation}},
                                              {"agdnet", {true, true, Matching::distance}}};

/// Adds options whose values become `changes`.
struct ChangeOptions {
  CLI::App& command;
  Changes& changes;

  auto change(const std::string& flag, const std::string& place) const {
    return [&all = changes, flag, place](const nlohmann::json& value) { all.by_place[place] = {flag, value}; };
  }

  void number(const std::string& flag, const std::string& place, const std::string& help) const {
    const auto finite = [flag, set = change(flag, place)](double value) {
      if (!is_finite(value)) throw CLI::ValidationError(flag, "the number must be finite");
      set(value);
    };
    command.add_option_function<double>(flag, finite, help)->type_name("X");
  }

  CLI::Option* count(const std::string& flag, const std::string& place, Index low, Index high,
                     const std::string& help) const {
    return add_count(command, flag, change(flag, place), low, high, help);
  }

  void toggle(const std::string& flag, const std::string& place, const std::string& help) const {
    command.add_flag_function(
        flag, [set = change(flag, place)](std::int64_t on) { set(on > 0); }, help);
  }
};

void add_recipe_options(const ChangeOptions& add) {
  constexpr Index many = 1'000'000'000;
  add.command.option_defaults()->group("In place of the recipe's settings");
  CLI::Option* steps = add.count("--steps", "/plan/steps", 1, many, "Updates in the whole run");
  add.count("--epochs", "/epochs", 1, 1'000'000, "Passes over the pairs, instead")->excludes(steps);
  add.count("--batch", "/plan/batch", 1, 4096, "Pairs in a step, over all ranks");
  add.count("--accumulate", "/plan/accumulate", 1, 4096, "Parts in which they pass, to save memory");
  const auto crop = [height = add.change("--crop", "/crop/height"), width = add.change("--crop", "/crop/width")](
                        Index h, Index w) {
    height(h);
    width(w);
  };
  add_size(add.command, "--crop", crop, "Their size, in multiples of 16");
  add.count("--max-disparity", "/range", 1, stereo::Range::limit, "Their range, a multiple of 16");
  add.count("--seed", "/seed", 0, std::numeric_limits<Index>::max(), "Of the first weights and the samples");
  add.number("--rate", "/plan/rate", "The peak learning rate");
  add.number("--warm-up", "/plan/warm_up", "The share of the steps in which it rises");
  add.command
      .add_option_function<std::vector<double>>("--drops", add.change("--drops", "/plan/drops"),
                                                "Shares of the steps after which it drops, instead of falling evenly")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("X,X");
  add.number("--drop", "/plan/drop", "Its factor at each of those");
  add.number("--weight-decay", "/plan/weight_decay", "Times the rate, the share that weights lose in a step");
  add.number("--clip", "/plan/clip", "The gradients' largest norm, or 0 for no limit");
  add.number("--frozen-share", "/plan/frozen_share", "The last share of the steps that has frozen batch norm");
  add.number("--average", "/plan/average", "Keep a moving average of the weights, with this decay");
  add.toggle("--muon", "/plan/muon", "Train the filters with Muon, which needs fewer steps than AdamW");
  add.number("--distribution-weight", "/distribution_weight", "Of the loss on the distribution over disparities");
  add.number("--regression-weight", "/regression_weight", "Of the paper's loss");

  add.command.option_defaults()->group("In place of its augmentation of real pairs");
  for (const auto& [key, help] : std::vector<std::pair<std::string, std::string>>{
           {"min_scale", "The least factor by which a pair is resized"},
           {"max_scale", "The largest"},
           {"stretch", "Of the width alone, in octaves"},
           {"vertical_offset", "Of the right view, in pixels"},
           {"blur", "In pixels"},
           {"color", "Octaves of brightness, contrast and saturation, for both views"},
           {"view_color", "The same for each view"},
           {"noise", "Its deviation, where white is 1"},
           {"erase_chance", "Of flat patches in the right view"}}) {
    std::string flag = "--" + key;
    std::ranges::replace(flag, '_', '-');
    add.number(flag, "/crop/" + key, help);
  }
}

void add_housekeeping_options(const ChangeOptions& add, TrainOptions& o) {
  add.command.option_defaults()->group("What a resumed run may change");
  add.count("--save-every", "/save_every", 1, 1'000'000'000, "Steps between checkpoints, instead of two minutes");
  add.count("--validate-every", "/validate_every", 1, 1'000'000'000, "Steps between validations");
  add.toggle("--recompute", "/recompute", "Save memory by computing activations twice");
  add.command
      .add_option_function<std::string>("--storage", add.change("--storage", "/storage"), "The type in weights files")
      ->check(CLI::IsMember({"fp32", "fp16", "bf16"}));
  add.command.option_defaults()->group("Options");
  add.command.add_option("--validate", o.validation, "Pairs to judge the weights by, instead of the held-out ones");
  add_count(add.command, "--validation-pairs", o.validation_pairs, 1, 1'000'000, "How many of them at most");
}

}  // namespace

stereo::Recipe TrainOptions::chosen_recipe(Settings settings) const {
  stereo::Recipe named = synthetic() && recipe_name == "modern" ? stereo::Recipe{} : stereo::recipe_named(recipe_name);
  if (given("--steps")) named.epochs = 0;
  const bool fastest = settings.cuda || cpu::selected_kernels() == cpu::Kernels::avx512_bf16;
  named.mixed_precision = given("--precision") ? settings.bf16 : fastest;
  named = recipe.applied_to(named);
  require(!given("--drop") || !named.plan.drops.empty(), "--drop needs --drops");
  return named;
}

agdnet::Config TrainOptions::chosen_network() const {
  agdnet::Config config = model_named(model);
  if (guided && config.guide_width == 0) config.guide_width = 3 * config.volume_width;
  if (variant.empty()) return config;
  const Variant& chosen = variants.at(variant);
  config.sca = chosen.sca;
  config.mca = chosen.mca;
  config.volume = chosen.volume;
  return config;
}

void TrainOptions::require_network(const agdnet::Config& config) const {
  if (!weights.empty()) return;
  const agdnet::Config asked = chosen_network();
  const auto switches = [](const agdnet::Config& c) { return std::tuple{c.sca, c.mca, c.volume}; };
  require(!given("--model") || asked.widths == config.widths, "cannot resume with another --model");
  require(variant.empty() || switches(asked) == switches(config), "cannot resume with another --variant");
  require(!guided || config.guide_width != 0, "cannot resume with --guided: the run has none");
}

void add_train_options(CLI::App& command, TrainOptions& o) {
  o.command = &command;
  command.get_option("--precision")->default_str("bf16 if the device multiplies it, else fp32");
  add_config_file(command);
  command.add_option("DATASET,--data", o.data, "Folders in their publishers' layouts, list files, or 'synthetic'")
      ->required();
  command.add_option("--out", o.out, "The folder for weights.safetensors, the checkpoint and the log")->required();
  add_edition(command, o.edition);
  command.add_option("--recipe", o.recipe_name, "The optimiser, schedule, loss and augmentation")
      ->check(CLI::IsMember({"modern", "finetune", "sceneflow", "kitti2012", "kitti2015"}));
  auto* weights = command.add_option("--weights", o.weights, "Start from this file, or the shipped 'paper' or 'small'");
  add_model(command, o.model, "The network, unless --weights is given");
  command.add_option("--variant", o.variant, "A row of the paper's ablation")
      ->check(CLI::IsMember(variants))
      ->excludes(weights);
  command.add_flag("--guided", o.guided, "Give it the sharper readout of the shipped weights")->excludes(weights);
  command.add_flag("--resume", o.resume, "Continue the run in --out from its checkpoint, whatever --weights says");
  add_housekeeping_options({command, o.housekeeping}, o);
  add_recipe_options({command, o.recipe});
}

}  // namespace app
