#include <memory>

#include "agd/semantic/data_set.hpp"
#include "agd/semantic/trainer.hpp"
#include "commands.hpp"
#include "scoring.hpp"
#include "training.hpp"

namespace app {
namespace {

using namespace agd;

struct TrainOptions : RunOptions {
  std::vector<std::string> classes;
  Index backbone = 101;
  Changes network;
};

std::string fingerprint_of(const std::vector<semantic::PairFiles>& pairs) {
  return fingerprint(pairs, [](const semantic::PairFiles& pair) { return pair.name; });
}

struct TrainData {
  std::vector<semantic::PairFiles> training, validation;
  semantic::Protocol protocol = semantic::Protocol::pf_pascal;
  bool is_pascal = false;

  TrainData(const TrainOptions& o, Settings settings) {
    for (const std::string& path : o.data) {
      semantic::DataSet data = semantic::open_data_set(path, semantic::Split::training);
      require(!data.pairs.empty(), path, " has no training pairs with keypoints");
      const bool has_classes = !data.pairs[0].is_unlabelled() || o.data.size() == 1;
      if (has_classes) data.keep_classes(o.classes);
      training.insert(training.end(), data.pairs.begin(), data.pairs.end());
      is_pascal = is_pascal || data.title == "PF-PASCAL";
      for (const std::string& note : data.notes) warn(settings, note);
      if (data.has_splits && validation.empty()) judge_by(path, o.classes);
    }
  }

  void judge_by(const std::string& path, const std::vector<std::string>& classes) {
    semantic::DataSet data = semantic::open_data_set(path, semantic::Split::validation);
    if (!data.pairs.empty()) data.keep_classes(classes);
    validation = data.pairs;
    protocol = data.protocol;
  }

  void choose_validation(const std::string& path, Index most) {
    if (!path.empty()) judge_by(path, {});
    require(path.empty() || (!validation.empty() && !validation[0].is_unlabelled()), path,
            " has no keypoints to validate by");
    thin_out(validation, most);
    for (const semantic::PairFiles& pair : validation) read_images(pair);  // A bad one fails now, not hours later.
  }
};

/// Flags shape a new network, and must agree with one that exists.
void require_network(const TrainOptions& o, const cats::Config& config) {
  require(!o.given("--backbone") || o.backbone == config.backbone, "cannot choose --backbone ", o.backbone,
          ": the weights have ResNet-", config.backbone);
  for (const auto& [place, change] : o.network.by_place) {
    const nlohmann::json had = nlohmann::json(config).at(nlohmann::json::json_pointer(place));
    require(had == change.second, "cannot change ", change.first, " in a network that is trained already: it has ",
            had);
  }
}

template <class Device>
semantic::NetworkOn<Device> first_network(const TrainOptions& o, const TrainData& data) {
  const auto create = [&](Index backbone, const auto& build) {
    cats::Config config = semantic::config_for(backbone);
    if (backbone == 101 && data.is_pascal) config.layers = semantic::pf_pascal_layers;
    semantic::NetworkOn<Device> network = build(o.network.applied_to(config));
    if (o.recipe_name == "modern") semantic::start_at_correlation(network);
    return network;
  };
  if (o.weights.empty())
    return create(o.backbone, [](const cats::Config& c) { return semantic::NetworkOn<Device>(c); });
  const Path path = find_weights(o.weights);
  const io::Archive<float> archive = io::read_weights(path, std::identity{});
  const Index backbone = semantic::resnet_depth(archive);
  if (backbone == 0) return io::about_file(path, [&] { return semantic::from_archive(archive, Device{}); });
  return create(backbone, [&](const cats::Config& c) { return semantic::on_backbone(archive, c, Device{}); });
}

/// Scores held-out pairs. Without any, it only pictures a few training samples.
template <class Device>
train::Validation validate(const io::Archive<float>& weights, bool in_bf16, const TrainData& data, TrainPage& page,
                           Index step) {
  semantic::Matcher matcher(semantic::from_archive(weights, Device{}), in_bf16);
  page.start_samples(join(data.validation.empty() ? "Training" : "Validation", " pairs after step ", step));
  if (data.validation.empty()) {
    const Index count = std::min(TrainPage::most_samples, std::ssize(data.training));
    for (Index i = 0; i < count; ++i) {
      const semantic::PairFiles& pair = data.training[i * std::ssize(data.training) / count];
      const semantic::Sample sample = make_sample(pair, Random(i), /*augmented=*/false);
      const Tensor<float> picture =
          semantic::draw_matches({sample.source, sample.target}, matcher.flow(sample.source, sample.target), {}, 200);
      page.add_sample(pair.name,
                      html::image(picture, html::Encoding::jpeg, "The source, the target, and the warped source"));
    }
    return {};
  }
  semantic::PckMean mean;
  for (const semantic::PairFiles& pair : data.validation) {
    const ScoredPair scored = ScoredPair::of(pair, matcher, data.protocol);
    if (mean.pairs < TrainPage::most_samples) page.add_sample(pair.name, scored.picture());
    mean.add(scored.errors);
  }
  return {{{"validation_pck", mean.pck[1]}}, -mean.pck[1]};
}

template <class Device>
Start<semantic::NetworkOn<Device>, semantic::Recipe> start_anew(const TrainOptions& o, const TrainData& data,
                                                                Settings settings) {
  semantic::Recipe recipe = semantic::recipe_named(o.recipe_name);
  if (o.weights.empty()) {  // A random backbone has nothing to keep.
    warn(settings, "the backbone starts at random; ImageNet's learns far better: --weights timm/resnet50.a1_in1k");
    if (o.recipe_name == "modern") std::tie(recipe.backbone_share, recipe.plan.frozen_share) = std::pair{1, 0.2};
  }
  recipe = o.changed(recipe, settings);
  nn::seed_weights(recipe.seed);
  return {first_network<Device>(o, data), recipe, std::nullopt, o.validation, o.validation_pairs};
}

template <class Device>
Report train_network(const TrainOptions& o, Settings settings, Device) {
  const Training training(o, settings);
  TrainData data(o, settings);
  const std::string trained_on = fingerprint_of(data.training);
  const auto restore = [](const io::Archive<float>& model) { return semantic::from_archive(model, Device{}); };
  auto start =
      o.resume ? training.resumed<semantic::Recipe>(trained_on, restore) : start_anew<Device>(o, data, settings);
  require_network(o, start.network.config);
  data.choose_validation(start.validation, start.validation_pairs);
  auto trainer = semantic::make_trainer(start.network, start.recipe, data.training, training.team);
  const auto judge = [&](const io::Archive<float>& weights, TrainPage& page) {
    return validate<Device>(weights, start.recipe.mixed_precision, data, page, trainer.steps_done());
  };
  return training.run(
      trainer, start, trained_on, fingerprint_of(data.validation), judge,
      {{"loss", "End-point error, cells"}, {"rate", "Learning rate"}, {"validation_pck", "Validation's PCK at 0.1"}});
}

void add_network_options(CLI::App& command, TrainOptions& o) {
  const ChangeOptions add{command, o.network};
  command.option_defaults()->group("The shape of a new network");
  add_backbone(command, o.backbone, "The ResNet's depth, unless --weights is given");
  command
      .add_option_function<std::vector<Index>>("--layers", add.change("--layers", "/layers"),
                                               "The ResNet's layers that are compared")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("N,N");
  add.count("--depth", "/depth", 1, 64, "The transformer's blocks");
  add.switch_off("--no-appearance", "/appearance", "Tokens are scores alone");
  add.switch_off("--no-multi-level", "/multi_level", "Compare only the deepest layer");
  add.switch_off("--no-swap", "/swap", "Make only the first pass");
  add.switch_off("--no-residual", "/residual", "Do not add the correlation back");
}

}  // namespace

void add_train(CLI::App& program) {
  const auto o = std::make_shared<TrainOptions>();
  CLI::App& command =
      add_device_command(program, "train", "Train on pairs with keypoints, or on plain images",
                         [o](Settings settings, auto device) { return train_network(*o, settings, device); });
  add_run_options(command, *o, "Folders of SPair-71k, PF-PASCAL, PF-WILLOW or plain images, or CSV files of pairs",
                  "Start from a file of CATs or of an ImageNet ResNet, or a name such as timm/resnet50.a1_in1k",
                  {"modern", "paper", "paper-frozen"});
  const ChangeOptions add{command, o->recipe};
  add.number("--backbone-share", "/backbone_share", "The backbone's rate, as a share of --rate; 0 freezes it");
  add.number("--warp-share", "/warp_share", "Of the pairs, replaced by two random warps of one of their images");
  add.switch_off("--no-augment", "/augmented", "Leave out the changes of colour and the crops");
  add_network_options(command, *o);
  command.option_defaults()->group("Options");
  add_classes(command, o->classes);
}

}  // namespace app
