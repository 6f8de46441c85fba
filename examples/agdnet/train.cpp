#include <memory>

#include "agd/stereo/match.hpp"
#include "agd/stereo/metrics.hpp"
#include "agd/stereo/trainer.hpp"
#include "pictures.hpp"
#include "train_data.hpp"
#include "training.hpp"

namespace app {
namespace {

using namespace agd;

template <class Device>
Start<stereo::NetworkOn<Device>, stereo::Recipe> start_anew(const TrainOptions& options, Settings settings) {
  const stereo::Recipe recipe = options.chosen_recipe(settings);
  const bool shipped = options.weights.empty() && options.recipe_name == "finetune";
  require(!shipped || options.variant.empty(), "to fine-tune a variant, give its weights instead of --variant");
  const std::string& weights = shipped ? options.model : options.weights;
  nn::seed_weights(recipe.seed);
  return {weights.empty() ? stereo::NetworkOn<Device>(options.chosen_network())
                          : stereo::load_network(find_weights(weights), Device{}),
          recipe, std::nullopt, options.validation, options.validation_pairs};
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
    if (i < TrainPage::most_samples)
      page.add_sample(generated ? join("Scene ", i + 1) : files[i].name, pictures(pair.left, estimate, pair.disparity));
  }
  if (!generated && !held_out) return {};
  const stereo::Scores mean = stereo::mean_scores(scores);
  return {{{"validation_epe", mean.epe}, {"validation_d1", mean.d1}}, mean.d1 + mean.epe / 1000};
}

template <class Device>
Report train_network(const TrainOptions& options, Settings settings, Device) {
  Training training(options, settings);
  TrainData data(options);
  const std::string trained_on = TrainData::fingerprint_of(data.training);
  const auto restore = [](const io::Archive<float>& model) { return stereo::from_archive(model, Device{}); };
  auto start =
      options.resume ? training.resumed<stereo::Recipe>(trained_on, restore) : start_anew<Device>(options, settings);
  if (options.resume) options.require_network(start.network.config);
  data.choose_validation(start.validation, start.validation_pairs);
  auto trainer = stereo::make_trainer(start.network, start.recipe, data.training, training.team);

  if (options.recipe_name.starts_with("kitti") && options.weights.empty() && !options.resume) {
    data.notes.emplace_back("the paper starts this recipe from its Scene Flow weights, but there is no --weights");
  }
  for (const std::string& note : data.notes) warn(settings, note);
  const auto judge = [&](const io::Archive<float>& weights, TrainPage& page) {
    return validate<Device>(weights, start.recipe, data, page, trainer.steps_done());
  };
  return training.run(trainer, start, trained_on, TrainData::fingerprint_of(data.validation), judge,
                      {{"loss", "Loss"},
                       {"error", "Mean error, px"},
                       {"rate", "Learning rate"},
                       {"validation_epe", "Validation's mean error, px"},
                       {"validation_d1", "Validation's D1, %"}});
}

}  // namespace

void add_train(CLI::App& program) {
  const auto o = std::make_shared<TrainOptions>();
  CLI::App& command =
      add_device_command(program, "train", "Train on data sets or on generated scenes",
                         [o](Settings settings, auto device) { return train_network(*o, settings, device); });
  add_train_options(command, *o);
}

}  // namespace app
