#pragma once

// What `train` does for any model: resuming, progress, the page, signals and the report.

#include <csignal>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agd/train/run.hpp"
#include "launch.hpp"
#include "progress.hpp"
#include "run_options.hpp"
#include "train_page.hpp"

namespace app {

/// Tells one choice of pairs from another, wherever their files are.
template <class Pair, class Name>
std::string fingerprint(const std::vector<Pair>& pairs, const Name& name_of) {
  std::uint64_t hash = 0;
  for (const Pair& pair : pairs) {
    for (const unsigned char c : name_of(pair)) hash = agd::Random(hash, c).bits();
  }
  return agd::join(agd::counted(std::ssize(pairs), "pair"), " (", std::hex, hash >> 32, ')');
}

/// Keeps at most `most` evenly spread pairs.
template <class Pair>
void thin_out(std::vector<Pair>& pairs, Index most) {
  const Index count = std::ssize(pairs), kept = std::min(count, most);
  for (Index i = 0; i < kept; ++i) pairs[i] = pairs[i * count / kept];
  pairs.resize(kept);
}

/// Where a run starts.
template <class Network, class Recipe>
struct Start {
  Network network;
  Recipe recipe;
  std::optional<agd::train::Checkpoint> checkpoint;
  std::string validation;
  Index validation_pairs;
};

class Training {
 public:
  std::shared_ptr<agd::Team> team;

  Training(const RunOptions& options, Settings settings)
      : team(Launch{}.team(settings.cuda)), options_(options), settings_(settings) {}

  /// A resumed run keeps its own recipe and pairs, so a flag that contradicts them is a mistake.
  template <class Recipe, class Restore>
  auto resumed(const std::string& trained_on, const Restore& restore) const {
    nlohmann::json recipe;
    auto start = agd::train::read_checkpoint(folder_.checkpoint, [&](const agd::train::Checkpoint& saved) {
      const nlohmann::json& validation = saved.notes.at("validation");
      recipe = saved.notes.at("recipe");
      return Start<decltype(restore(saved.model)), Recipe>{restore(saved.model), recipe, saved, validation.at("path"),
                                                           validation.at("pairs")};
    });
    Changes asked = options_.recipe;
    if (options_.given("--precision")) asked.by_place["/mixed_precision"] = {"--precision", settings_.bf16};
    if (options_.given("--recipe")) asked.by_place["/name"] = {"--recipe", options_.recipe_name};
    asked.by_place["/data"] = {"DATASET", trained_on};
    asked.require_kept(recipe, options_.out);
    if (options_.given("--validate")) start.validation = options_.validation;
    if (options_.given("--validation-pairs")) start.validation_pairs = options_.validation_pairs;
    return start;
  }

  /// `judge(weights, page)` validates, and puts a few samples on the page.
  template <class Tensor, class Network, class Recipe, class Judge>
  Report run(agd::train::Trainer<Tensor>& trainer, Start<Network, Recipe>& start, const std::string& trained_on,
             const std::string& judged_on, const Judge& judge, const TrainPage::Titles& charts) const {
    using namespace agd;
    start.recipe.plan = trainer.plan();
    train::Run run(trainer, folder_, judged_on);
    run.notes = {{"recipe", start.recipe}, {"validation", {{"pairs", start.validation_pairs}}}};
    run.notes["validation"]["path"] =
        start.validation.empty() ? "" : std::filesystem::absolute(start.validation).string();
    run.notes["recipe"]["data"] = trained_on;
    run.notes["recipe"]["name"] =
        start.checkpoint ? start.checkpoint->notes["recipe"].value("name", "") : options_.recipe_name;
    if (start.checkpoint) run.resume(*start.checkpoint);
    start.checkpoint.reset();
    run.housekeeping = options_.housekeeping.applied_to(run.housekeeping);

    const Index steps = trainer.plan().steps;
    const Progress progress(settings_.show_progress, trainer.steps_done(), steps);
    TrainPage page(folder_.path / "index.html", "Training in " + options_.out, charts);
    nlohmann::json result = nlohmann::json::object();
    run.on_step = [&](const train::StepReport& step, const train::Log& log) {
      result.update({{"step", step.step}, {"loss", step.loss}, {"error", step.error}});
      progress.update(step.step, "loss " + fixed(step.loss, 2));
      if (page.is_stale()) page.write(log, step.step, steps, /*running=*/true);
    };
    run.validate = [&](const io::Archive<float>& weights) {
      train::Validation validation = judge(weights, page);
      result.update(validation.figures);
      return validation;
    };
    // `mpirun` passes SIGUSR1 on, whereas after the other two it kills the ranks within seconds.
    for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) std::signal(signal, [](int) { stop_requested = 1; });
    run.stop_requested = [] { return stop_requested != 0; };
    run.go();
    if (const auto& log = run.log(); log && !result.empty())
      page.write(*log, trainer.steps_done(), steps, /*running=*/false);
    if (team->rank != 0) return {};
    require(trainer.finished(), "stopped and saved after step ", trainer.steps_done(), "; add --resume to go on");
    result.update({{"steps", steps}, {"data_seconds", run.waited_seconds}});
    return summary(result, run.skipped);
  }

 private:
  Report summary(nlohmann::json result, Index skipped) const {
    const double seconds = seconds_since(began_);
    result.update(
        {{"weights", folder_.weights.string()}, {"skipped", skipped}, {"seconds", seconds}, {"ranks", team->size}});
    return {agd::join(
                "wrote ", folder_.weights.string(), " after ", result["steps"], " steps, in ", fixed(seconds, 0), " s",
                skipped > 0 ? agd::join("; ", skipped, " were skipped because their gradient was not finite") : ""),
            result};
  }

  static inline volatile std::sig_atomic_t stop_requested = 0;
  const RunOptions& options_;
  Settings settings_;
  agd::train::RunFolder folder_{options_.out};
  Clock::time_point began_ = Clock::now();
};

}  // namespace app
