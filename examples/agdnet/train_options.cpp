#include "train_options.hpp"

#include "agd/stereo/match.hpp"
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

void add_recipe_options(const ChangeOptions& add) {
  const auto crop = [height = add.change("--crop", "/crop/height"), width = add.change("--crop", "/crop/width")](
                        Index h, Index w) {
    height(h);
    width(w);
  };
  add_size(add.command, "--crop", crop, "Their size, in multiples of 16");
  add.count("--max-disparity", "/range", 1, stereo::Range::limit, "Their range, a multiple of 16");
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

}  // namespace

stereo::Recipe TrainOptions::chosen_recipe(Settings settings) const {
  return changed(synthetic() && recipe_name == "modern" ? stereo::Recipe{} : stereo::recipe_named(recipe_name),
                 settings);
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
  add_run_options(command, o, "Folders in their publishers' layouts, list files, or 'synthetic'",
                  "Start from this file, or the shipped 'paper' or 'small'",
                  {"modern", "finetune", "sceneflow", "kitti2012", "kitti2015"});
  add_recipe_options({command, o.recipe});
  command.option_defaults()->group("Options");
  add_edition(command, o.edition);
  add_model(command, o.model, "The network, unless --weights is given");
  command.add_option("--variant", o.variant, "A row of the paper's ablation")
      ->check(CLI::IsMember(variants))
      ->excludes("--weights");
  command.add_flag("--guided", o.guided, "Give it the sharper readout of the shipped weights")->excludes("--weights");
}

}  // namespace app
