#include <csignal>
#include <fstream>
#include <memory>

#include "agd/stereo/match.hpp"
#include "agd/stereo/trainer.hpp"
#include "commands.hpp"
#include "progress.hpp"

namespace app {
namespace {

using namespace agd;
namespace fs = std::filesystem;

struct TrainOptions {
  std::string dataset, out, weights, model = "paper", recipe_name = "modern";
  stereo::Recipe recipe;
  stereo::Housekeeping housekeeping;
  Index seed = 0;
  bool resume = false, guided = false;
  const CLI::App* command = nullptr;

  bool given(const std::string& flag) const { return command->count(flag) > 0; }
};

volatile std::sig_atomic_t stop_requested = 0;

/// A resumed run keeps its own recipe, so a flag that contradicts it is a mistake.
void require_same_recipe(const TrainOptions& options, const stereo::Recipe& asked, const stereo::Recipe& saved) {
  const nlohmann::json wanted = asked, had = saved;
  const std::map<std::string, std::string> flags{{"steps", "--steps"},
                                                 {"batch", "--batch"},
                                                 {"height", "--crop"},
                                                 {"width", "--crop"},
                                                 {"range", "--max-disparity"},
                                                 {"rate", "--rate"},
                                                 {"frozen_share", "--frozen-share"},
                                                 {"seed", "--seed"},
{"muon", "--muon"},
{"weight_decay", "--weight-decay"},
                                                 {"mixed_precision", "--precision"}};
  for (const auto& [key, flag] : flags) {
    require(!options.given(flag) || wanted[key] == had[key], "cannot resume with another ", flag, ": the run in ",
            options.out, " has ", key, " ", had[key]);
  }
}

/// A run that failed in its first step leaves an empty log, and nothing to lose.
bool holds_run(const Path& folder) {
  if (fs::exists(folder / "weights.safetensors")) return true;
  return fs::exists(folder / "log.jsonl") ? !fs::is_empty(folder / "log.jsonl")
                                          : fs::exists(folder / "checkpoint.safetensors");
}

template <class Device>
stereo::SceneTrainer<Device> start_or_resume(const TrainOptions& options, bool mixed_precision,
                                             const Path& checkpoint) {
  stereo::Recipe recipe = options.recipe;
  recipe.seed = options.seed;
  recipe.mixed_precision = mixed_precision;
  if (options.resume) {
    auto trainer = stereo::SceneTrainer<Device>::from_checkpoint(checkpoint);
    require_same_recipe(options, recipe, trainer.recipe());
    if (options.given("--save-every")) trainer.housekeeping.save_every = options.housekeeping.save_every;
    if (options.given("--storage")) trainer.housekeeping.storage = options.housekeeping.storage;
    if (options.given("--recompute")) trainer.housekeeping.recompute = options.housekeeping.recompute;
    return trainer;
  }
  require(!holds_run(options.out), options.out, " already holds a run; add --resume or choose another --out");
  nn::seed_weights(recipe.seed);
  agdnet::Config config = model_named(options.model);
  if (options.guided && config.guide_width == 0) config.guide_width = 3 * config.volume_width;
  stereo::SceneTrainer<Device> trainer(options.weights.empty()
                                           ? stereo::NetworkOn<Device>(config)
                                           : stereo::load_network(find_weights(options.weights), Device{}),
                                       recipe);
  trainer.housekeeping = options.housekeeping;
  io::make_folder(options.out);
  trainer.save_checkpoint(checkpoint);
  return trainer;
}

/// Opens the log after its first `steps` lines. Later ones were logged after the checkpoint, and are about to repeat.
std::ofstream continue_log(const Path& path, Index steps) {
  std::string kept;
  std::ifstream old(path);
  for (std::string line; steps > 0 && std::getline(old, line); --steps) kept += line + '\n';
  io::write_file(path, kept);
  return {path, std::ios::app};
}

template <class Device>
Report train(const TrainOptions& options, Settings settings, Device) {
  require(options.dataset == "synthetic", "cannot train on ", options.dataset, ": the only data set is 'synthetic'");
  const auto start = Clock::now();
  const Path folder = options.out, checkpoint = folder / "checkpoint.safetensors",
             weights = folder / "weights.safetensors";
  const bool fastest = settings.cuda || cpu::selected_kernels() == cpu::Kernels::avx512_bf16;
  const bool mixed_precision = options.given("--precision") ? settings.bf16 : fastest;
  auto trainer = start_or_resume<Device>(options, mixed_precision, checkpoint);
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { stop_requested = 1; });

  std::ofstream log = continue_log(folder / "log.jsonl", trainer.steps_done());
  const Progress progress(settings.show_progress, trainer.steps_done(), trainer.recipe().steps);
  nlohmann::json last = nlohmann::json::object();
  Index skipped = 0;
  std::function<stereo::StepReport()> running;  // Reported while the next step runs.
  const auto report_running = [&] {
    if (!running) return;
    const stereo::StepReport step = std::exchange(running, nullptr)();
    skipped += step.applied ? 0 : 1;
    last = {
        {"step", step.number}, {"loss", step.loss}, {"epe", step.epe}, {"rate", step.rate}, {"applied", step.applied}};
    log << last << '\n' << std::flush;
    progress.update(step.number, "loss " + fixed(step.loss, 2));
  };
  const auto save = [&] {
    report_running();
    trainer.save_checkpoint(checkpoint);
    trainer.save_weights(weights);
  };
  while (!trainer.finished() && stop_requested == 0) {
    auto started = trainer.start_step();
    report_running();
    running = std::move(started);
    if (!settings.cuda) report_running();  // A CPU has finished already.
    if (trainer.steps_done() % trainer.housekeeping.save_every == 0 && !trainer.finished()) save();
  }
  save();
  require(trainer.finished(), "stopped and saved after step ", trainer.steps_done(), "; add --resume to go on");
  const double seconds = seconds_since(start);
  last.update(
      {{"weights", weights.string()}, {"steps", trainer.steps_done()}, {"skipped", skipped}, {"seconds", seconds}});
  return {join("wrote ", weights.string(), " after ", trainer.steps_done(), " steps, in ", fixed(seconds, 0), " s",
               skipped > 0 ? join("; ", skipped, " were skipped because their gradient was not finite") : ""),
          last};
}

}  // namespace

void add_train(CLI::App& program) {
  const auto o = std::make_shared<TrainOptions>();
  CLI::App& command = add_command(program, "train", "Train on generated scenes", [o](Settings settings) {
    return on_device(settings, [&](auto device) { return train(*o, settings, device); });
  });
  o->command = &command;
  command.get_option("--precision")->default_str("bf16 if the device multiplies it, else fp32");
  command.add_option("DATASET", o->dataset, "'synthetic'")->required();
  command.add_option("--out", o->out, "The folder for weights.safetensors, the checkpoint and the log")->required();
  command.add_option("--recipe", o->recipe_name, "The optimiser, schedule and loss")->check(CLI::IsMember({"modern"}));
  auto* weights = command.add_option("--weights", o->weights, "Start from this file, or the shipped 'paper' or 'small'");
  add_model(command, o->model, "The network to train from scratch")->excludes(weights);
  command.add_flag("--guided", o->guided, "Give it the sharper readout of the shipped weights")->excludes(weights);
  command.add_flag("--resume", o->resume, "Continue the run in --out from its checkpoint, whatever --weights says");
  command.add_flag("--recompute", o->housekeeping.recompute, "Save memory by computing activations twice");
  add_count(command, "--steps", o->recipe.steps, 1, 1'000'000'000, "Updates in the whole run");
  add_count(command, "--batch", o->recipe.batch, 1, 4096, "Pairs in a step");
  add_size(command, "--crop", o->recipe.height, o->recipe.width, "Their size, in multiples of 16");
  add_count(command, "--max-disparity", o->recipe.range, 1, stereo::Range::limit, "Their range, a multiple of 16");
  command.add_option("--rate", o->recipe.rate, "The peak learning rate");
  command.add_option("--weight-decay", o->recipe.weight_decay, "Times the rate, the share that weights lose in a step");
  command.add_flag("--muon", o->recipe.muon, "Train the filters with Muon, which needs fewer steps than AdamW");
  command.add_option("--frozen-share", o->recipe.frozen_share,
                     "The last share of the steps that has frozen batch norm");
  add_count(command, "--seed", o->seed, 0, std::numeric_limits<Index>::max(), "Of the first weights and the scenes");
  add_count(command, "--save-every", o->housekeeping.save_every, 1, 1'000'000'000, "Steps between checkpoints");
  command.add_option("--storage", o->housekeeping.storage, "The type in weights.safetensors")
      ->check(CLI::IsMember({"fp32", "fp16", "bf16"}));
}

}  // namespace app
