#include "run_options.hpp"

#include "agd/cpu/selection.hpp"
#include "config_file.hpp"

namespace app {
namespace {

void add_plan_options(const ChangeOptions& add) {
  constexpr Index many = 1'000'000'000;
  add.command.option_defaults()->group("In place of the recipe's settings");
  CLI::Option* steps = add.count("--steps", "/plan/steps", 1, many, "Updates in the whole run");
  add.count("--epochs", "/epochs", 1, 1'000'000, "Passes over the pairs, instead")->excludes(steps);
  add.count("--batch", "/plan/batch", 1, 4096, "Pairs in a step, over all ranks");
  add.count("--accumulate", "/plan/accumulate", 1, 4096, "Parts in which they pass, to save memory");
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
  add.toggle("--muon", "/plan/muon", "Train filters and matrices with Muon, or with --muon=false not");
}

void add_housekeeping_options(const ChangeOptions& add) {
  add.command.option_defaults()->group("What a resumed run may change");
  add.count("--save-every", "/save_every", 1, 1'000'000'000, "Steps between checkpoints, instead of two minutes");
  add.count("--validate-every", "/validate_every", 1, 1'000'000'000, "Steps between validations");
  add.toggle("--recompute", "/recompute", "Save memory by computing activations twice");
  add.command
      .add_option_function<std::string>("--storage", add.change("--storage", "/storage"), "The type in weights files")
      ->check(CLI::IsMember({"fp32", "fp16", "bf16"}));
}

}  // namespace

bool RunOptions::mixed_precision(Settings settings) const {
  const bool fastest = settings.cuda || agd::cpu::selected_kernels() == agd::cpu::Kernels::avx512_bf16;
  return given("--precision") ? settings.bf16 : fastest;
}

void add_run_options(CLI::App& command, RunOptions& o, const std::string& data_help, const std::string& weights_help,
                     const std::vector<std::string>& recipes) {
  o.command = &command;
  command.get_option("--precision")->default_str("bf16 if the device multiplies it, else fp32");
  add_config_file(command);
  command.add_option("DATASET,--data", o.data, data_help)->required();
  command.add_option("--out", o.out, "The folder for weights.safetensors, the checkpoint and the log")->required();
  command.add_option("--recipe", o.recipe_name, "The optimiser, schedule, loss and augmentation")
      ->check(CLI::IsMember(recipes));
  command.add_option("--weights", o.weights, weights_help);
  command.add_flag("--resume", o.resume, "Continue the run in --out from its checkpoint, whatever --weights says");
  command.add_option("--validate", o.validation, "Pairs to judge the weights by, instead of the held-out ones");
  add_count(command, "--validation-pairs", o.validation_pairs, 1, 1'000'000, "How many of them at most");
  add_housekeeping_options({command, o.housekeeping});
  add_plan_options({command, o.recipe});
}

}  // namespace app
