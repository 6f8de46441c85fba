#include <csignal>
#include <memory>

#include "agd/stereo/match.hpp"
#include "agd/stereo/metrics.hpp"
#include "agd/stereo/trainer.hpp"
#include "launch.hpp"
#include "progress.hpp"
#include "train_data.hpp"
#include "train_page.hpp"

namespace app {
namespace {

using namespace agd;

volatile std::sig_atomic_t stop_requested = 0;

/// Where a run starts.
template <class Device>
struct Start {
  stereo::NetworkOn<Device> network;
  stereo::Recipe recipe;
  std::optional<train::Checkpoint> checkpoint{};
  std::string validation;
  Index validation_pairs;
};

template <class Device>
Start<Device> start_anew(const TrainOptions& options, Settings settings) {
  const stereo::Recipe recipe = options.chosen_recipe(settings);
  const bool shipped = options.weights.empty() && options.recipe_name == "finetune";
  require(!shipped || options.variant.empty(), "to fine-tune a variant, give its weights instead of --variant");
  const std::string& weights = shipped ? options.model : options.weights;
  nn::seed_weights(recipe.seed);
  return {weights.empty() ? stereo::NetworkOn<Device>(options.chosen_network())
                          : stereo::load_network(find_weights(weights), Device{}),
          recipe, std::nullopt, options.validation, options.validation_pairs};
}

/// A resumed run keeps its own recipe and pairs, so a flag that contradicts them is a mistake.
template <class Device>
Start<Device> start_again(const TrainOptions& options, Settings settings, const TrainData& data) {
  nlohmann::json recipe;
  auto start = train::read_checkpoint(train::RunFolder{options.out}.checkpoint, [&](const train::Checkpoint& saved) {
    const nlohmann::json& validation = saved.notes.at("validation");
    recipe = saved.notes.at("recipe");
    return Start<Device>{stereo::from_archive(saved.model, Device{}), recipe, saved, validation.at("path"),
                         validation.at("pairs")};
  });
  Changes asked = options.recipe;
  if (options.given("--precision")) asked.by_place["/mixed_precision"] = {"--precision", settings.bf16};
  if (options.given("--recipe")) asked.by_place["/name"] = {"--recipe", options.recipe_name};
  asked.by_place["/data"] = {"DATASET", TrainData::fingerprint(data.training)};
  asked.require_kept(recipe, options.out);
  options.require_network(start.network.config);
  if (options.given("--validate")) start.validation = options.validation;
  if (options.given("--validation-pairs")) start.validation_pairs = options.validation_pairs;
  return start;
}

/// The middle rows, as many as keep the cost volume near that of three KITTI pairs.
stereo::Pair middle_rows(const stereo::Pair& pair, Index range) {
  const Index height = pair.left.size(0),
              rows = std::min(height, std::max<Index>(64, 300'000'000 / (pair.left.size(1) * range)));
  const auto cut = [&](const Tensor<float>& x) { return slice(x, 0, (height - rows) / 2, (height + rows) / 2); };
  return {cut(pair.left), cut(pair.right), cut(pair.disparity)};
}

/// Scores held-out pairs, or unseen scenes. With neither, it only pictures a few training pairs.
template <class Device>
train::Validation validate(const io::Archive<float>& weights, const stereo::Recipe& recipe, const TrainData& data,
                           TrainPage& page, Index step) {
  using Floats = Tensor<float, Device>;
  const bool generated = data.validation.empty() && data.training.empty(), held_out = !data.validation.empty();
  const auto& files = held_out ? data.validation : data.training;
  const Index count = held_out    ? std::ssize(files)
                      : generated ? 16
                                  : std::min(TrainPage::most_samples, std::ssize(files));
  page.start_samples(join(generated || held_out ? "Validation" : "Training", " pairs after step ", step));
  const auto network = stereo::from_archive(weights, Device{});
  const auto match = recipe.mixed_precision ? stereo::match<bf16, Floats> : stereo::match<float, Floats>;
  std::vector<stereo::Scores> scores;
  for (Index i = 0; i < count; ++i) {
    const Random unseen(recipe.seed, ~std::uint64_t(i));  // Training numbers its scenes from 0.
    const stereo::Pair pair = generated
                                  ? stereo::render_scene(unseen, recipe.crop.height, recipe.crop.width, recipe.range)
                                  : middle_rows(stereo::read_pair(files[i]), recipe.range);
    const auto estimate =
        match(network, pair.left.to(Device{}), pair.right.to(Device{}), {.max = recipe.range}).to(Cpu{});
    // A generated thing can come far nearer than the range, and would then swamp the mean.
    const auto fair = [&](float truth) { return generated && truth >= float(recipe.range) ? stereo::unknown : truth; };
    scores.push_back(stereo::score(estimate, map(fair, pair.disparity)));
    if (i < TrainPage::most_samples) page.add_sample(generated ? join("Scene ", i + 1) : files[i].name, pair, estimate);
  }
  if (!generated && !held_out) return {};
  const stereo::Scores mean = stereo::mean_scores(scores);
  return {{{"validation_epe", mean.epe}, {"validation_d1", mean.d1}}, mean.d1 + mean.epe / 1000};
}

template <class Device>
Report train_network(const TrainOptions& options, Settings settings, Device) {
  const auto began = Clock::now();
  const std::shared_ptr<Team> team = Launch{}.team(settings.cuda);
  TrainData data(options);
  Start<Device> start =
      options.resume ? start_again<Device>(options, settings, data) : start_anew<Device>(options, settings);
  data.choose_validation(start.validation, start.validation_pairs);
  auto trainer = stereo::make_trainer(start.network, start.recipe, data.training, team);
  start.recipe.plan = trainer.plan();

  const train::RunFolder folder{options.out};
  train::Run run(trainer, folder, TrainData::fingerprint(data.validation));
  run.notes = {{"recipe", start.recipe}, {"validation", {{"pairs", start.validation_pairs}}}};
  run.notes["validation"]["path"] =
      start.validation.empty() ? "" : std::filesystem::absolute(start.validation).string();
  run.notes["recipe"]["data"] = TrainData::fingerprint(data.training);
  run.notes["recipe"]["name"] =
      start.checkpoint ? start.checkpoint->notes["recipe"].value("name", "") : options.recipe_name;
  if (start.checkpoint) run.resume(*start.checkpoint);
  start.checkpoint.reset();
  run.housekeeping = options.housekeeping.applied_to(run.housekeeping);

  if (options.recipe_name.starts_with("kitti") && options.weights.empty() && !options.resume) {
    data.notes.emplace_back("the paper starts this recipe from its Scene Flow weights, but there is no --weights");
  }
  for (const std::string& note : data.notes) warn(settings, note);
  const Index steps = trainer.plan().steps;
  const Progress progress(settings.show_progress, trainer.steps_done(), steps);
  TrainPage page(folder.path / "index.html", "Training in " + options.out);
  nlohmann::json result = nlohmann::json::object();
  run.on_step = [&](const train::StepReport& step, const train::Log& log) {
    result.update({{"step", step.step}, {"loss", step.loss}, {"error", step.error}});
    progress.update(step.step, "loss " + fixed(step.loss, 2));
    if (page.is_stale()) page.write(log, step.step, steps, /*running=*/true);
  };
  run.validate = [&](const io::Archive<float>& weights) {
    train::Validation validation = validate<Device>(weights, start.recipe, data, page, trainer.steps_done());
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

  const double seconds = seconds_since(began);
  require(trainer.finished(), "stopped and saved after step ", trainer.steps_done(), "; add --resume to go on");
  result.update({{"weights", folder.weights.string()},
                 {"steps", steps},
                 {"skipped", run.skipped},
                 {"seconds", seconds},
                 {"data_seconds", run.waited_seconds},
                 {"ranks", team->size}});
  return {join("wrote ", folder.weights.string(), " after ", steps, " steps, in ", fixed(seconds, 0), " s",
               run.skipped > 0 ? join("; ", run.skipped, " were skipped because their gradient was not finite") : ""),
          result};
}

}  // namespace

void add_train(CLI::App& program) {
  const auto o = std::make_shared<TrainOptions>();
  CLI::App& command =
      add_command(program, "train", "Train on data sets or on generated scenes", [o](Settings settings) {
        return on_device(settings, [&](auto device) { return train_network(*o, settings, device); });
      });
  add_train_options(command, *o);
}

}  // namespace app
