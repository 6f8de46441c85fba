#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "agd/nn/adam.hpp"
#include "agd/nn/guards.hpp"
#include "agd/nn/muon.hpp"
#include "agd/nn/replayed.hpp"
#include "agd/stereo/distribution_loss.hpp"
#include "agd/stereo/scenes.hpp"
#include "agd/stereo/weights.hpp"

namespace agd::stereo {

/// The `modern` recipe: AdamW, a short warm-up and a linear decay, and clipped gradients.
struct Recipe {
  Index steps = 10000, batch = 3, height = 96, width = 256, range = 96;
  double rate = 1e-3, warm_up = 0.05, weight_decay = 0.01, clip = 2;
  double regression_weight = 0.2;  ///< Of the paper's loss, beside the loss on the distribution.
  double frozen_share = 0.2;       ///< The last share of the steps, in which batch norm behaves as in inference.
  std::uint64_t seed = 0;
  bool mixed_precision = false;  ///< Whether activations and their gradients are bf16.
  bool muon = false;  ///< Whether Muon, not AdamW, trains the filters.

  /// The share of `rate` that a step uses.
  double rate_share(Index step) const {
    const double progress = (static_cast<double>(step) + 0.5) / static_cast<double>(steps);
    return progress < warm_up ? progress / warm_up : (1 - progress) / (1 - warm_up);
  }

  void check() const {
    require(steps > 0 && batch > 0 && rate > 0, "the steps, the batch and the rate must be positive");
    require(weight_decay >= 0, "the weight decay cannot be ", weight_decay);
    require(frozen_share >= 0 && frozen_share <= 1, "the frozen share must be from 0 to 1, not ", frozen_share);
    require(std::min({height, width, range}) > 0 && (height | width | range) % Network::multiple == 0, "the crop ",
            height, "x", width, " and the disparity range ", range, " must be positive multiples of ",
            Network::multiple);
  }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recipe, steps, batch, height, width, range, rate, warm_up, weight_decay, clip,
                                   regression_weight, frozen_share, seed, mixed_precision, muon)

/// Choices that a checkpoint remembers, but that a resumed run may change.
struct Housekeeping {
  Index save_every = 200;
  std::string storage = "fp32";  ///< Of the weights file: fp32, fp16 or bf16.
  bool recompute = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Housekeeping, save_every, storage, recompute)

struct StepReport {
  Index number;  ///< From 1.
  double loss, epe, rate;
  bool applied;  ///< False if the gradient was not finite. The network is then as it was before the step.
};

/// Trains a network, in place, on generated scenes. The weights, the optimiser and the step number are all of its
/// state, so a run that is resumed from a checkpoint ends with the same bits as an unbroken one.
template <class Device = Cpu>
class SceneTrainer {
  using Floats = Tensor<float, Device>;

 public:
  static constexpr int checkpoint_version = 1;
  static constexpr Index most_skipped_steps = 10;  ///< In a row. With more, the run has diverged.

  Housekeeping housekeeping;

  SceneTrainer(NetworkOn<Device> network, const Recipe& recipe)
      : network_(std::move(network)), recipe_(recipe), adam_(parameters(/*of_muon=*/false), recipe.rate, recipe.weight_decay),
        muon_(parameters(/*of_muon=*/true), recipe.rate, recipe.weight_decay) {
    recipe.check();
  }

  const NetworkOn<Device>& network() const { return network_; }
  const Recipe& recipe() const { return recipe_; }
  Index steps_done() const { return step_; }
  bool finished() const { return step_ >= recipe_.steps; }

  StepReport step() { return start_step()(); }

  /// Queues a step on the device. The result waits for its report: call it once, before the trainer moves or saves,
  /// but after the next step has started, so that a GPU always has work.
  std::function<StepReport()> start_step() {
    require(!finished(), "the run has done all of its ", recipe_.steps, " steps");
    // Small batches have noisy statistics, so the weights get some time to settle on the ones that inference uses.
    const bool frozen = static_cast<double>(step_) >= (1 - recipe_.frozen_share) * static_cast<double>(recipe_.steps);
    const nn::FreezeStatistics freeze(frozen);
    const nn::SaveMemory save_memory(housekeeping.recompute);
    const std::pair mode{frozen, housekeeping.recompute};
    if (std::exchange(mode_, mode) != mode || !update_) update_.emplace(Update{network_, recipe_, adam_, muon_});

    std::vector<Random> sources;
    for (Index i = 0; i < recipe_.batch; ++i) sources.emplace_back(recipe_.seed, step_ * recipe_.batch + i);
    const auto scenes = render_scenes(sources, recipe_.height, recipe_.width, recipe_.range, Device{});
    const double share = recipe_.rate_share(step_++);
    const Floats figures = (*update_)({scenes.left, scenes.right, scenes.disparity, Floats::full({}, float(share))});
    const auto later = [&](Index i) { return slice(figures, 0, i, i + 1).item_later(); };
    return [this, number = step_, rate = recipe_.rate * share, loss = later(0), epe = later(1), scale = later(2)] {
      const bool applied = is_finite(scale());
      skipped_in_a_row_ = applied ? 0 : skipped_in_a_row_ + 1;
      require(skipped_in_a_row_ <= most_skipped_steps, "training diverged: no gradient was finite from step ",
              number - most_skipped_steps, " to ", number, "; start again with a lower rate");
      return StepReport{number, loss(), epe(), rate, applied};
    };
  }

  void save_weights(const io::Path& path) const {
    using enum io::Storage;
    save_network(path, network_, housekeeping.storage == "fp16" ? fp16 : housekeeping.storage == "bf16" ? bf16 : fp32);
  }

  void save_checkpoint(const io::Path& path) const {
    io::Archive<float> archive = to_archive(network_);
    io::store_state(optimizer_state(), archive);
    const nlohmann::json run{{"version", checkpoint_version},
                             {"recipe", recipe_},
                             {"housekeeping", housekeeping},
                             {"step", step_},
                             {"updates", adam_.steps.item()}};
    archive.metadata["checkpoint"] = run.dump();
    io::write_file(path, io::encode_safetensors(archive));
  }

  static SceneTrainer from_checkpoint(const io::Path& path) {
    return io::decode_file(path, [](std::string_view bytes) {
      try {
        return from_checkpoint(io::decode_safetensors(bytes));
      } catch (const nlohmann::json::exception& error) {
        fail("the checkpoint is damaged: ", error.what());
      }
    });
  }

 private:
  /// The part of a step that a GPU replays. Its members share their tensors with the trainer's.
  struct Update {
    NetworkOn<Device> network;
    Recipe recipe;
    nn::AdamW<Floats> adam;
    nn::Muon<Floats> muon;
    nn::StatisticsBackup<Floats> statistics{network};

    /// From the views, the truth and the rate's share to the loss, the mean error and the gradients' scale.
    Floats operator()(const std::vector<Floats>& inputs) {
      const Floats left = agdnet::normalize(inputs[0]), right = agdnet::normalize(inputs[1]), truth = inputs[2].dense();
      statistics.save();
      Tape tape;
      const auto estimates = recipe.mixed_precision ? network.template estimates<bf16>(left, right, recipe.range)
                                                    : network.estimates(left, right, recipe.range);
      const auto loss = distribution_loss(estimates, truth, recipe.range, network.config) +
                        static_cast<float>(recipe.regression_weight) * agdnet::loss(estimates, truth, recipe.range);
      std::vector<Floats> trained = adam.parameters;
      trained.insert(trained.end(), muon.parameters.begin(), muon.parameters.end());
      const auto gradients = tape.gradients(loss, trained);
      const Floats scale = nn::clipping_scale(gradients, recipe.clip);
      const auto split = gradients.begin() + std::ssize(adam.parameters);
      adam.step({gradients.begin(), split}, scale, inputs[3]);
      muon.step({split, gradients.end()}, scale, inputs[3]);
      statistics.restore_unless_finite(scale);
      const Floats known = map(KnownTruth<float>{float(recipe.range)}, truth);
      const Floats epe = map(PerKnownPixel{}, sum(known * abs(estimates.back().disparity - truth)), sum(known));
      return stack(std::vector{loss, epe, scale});
    }
  };

  static SceneTrainer from_checkpoint(io::Archive<float> archive) {
    require(archive.metadata.contains("checkpoint"), "it is not a checkpoint");
    const auto run = nlohmann::json::parse(archive.metadata["checkpoint"]);
    require(run.at("version") == checkpoint_version, "its checkpoint version is ", run.at("version"),
            ", but this release reads only version ", checkpoint_version);
    const io::Archive<float> optimizer = take_optimizer_state(archive);
    SceneTrainer trainer(from_archive(archive, Device{}), run.at("recipe").get<Recipe>());
    io::load_state(trainer.optimizer_state(), optimizer);
    trainer.housekeeping = run.at("housekeeping");
    trainer.step_ = run.at("step");
    trainer.adam_.steps = trainer.adam_.steps.from({}, {run.at("updates").get<Index>()});
    return trainer;
  }

  bool uses_muon(const Floats& parameter) const { return recipe_.muon && nn::Muon<Floats>::suits(parameter); }

  std::vector<Floats> parameters(bool of_muon) const {
    std::vector<Floats> chosen = network_.parameters();
    std::erase_if(chosen, [&](const Floats& parameter) { return uses_muon(parameter) != of_muon; });
    return chosen;
  }

  std::vector<nn::Named<Floats>> optimizer_state() const {
    nn::Inventory<Floats> all;
    std::size_t i = 0, j = 0;
    for (const auto& [name, tensor, trained] : network_.state()) {
      if (trained && uses_muon(tensor)) {
        all.buffer("optimizer.momentum." + name, muon_.momenta[j++]);
      } else if (trained) {
        all.buffer("optimizer.mean." + name, adam_.means[i]);
        all.buffer("optimizer.square." + name, adam_.squares[i++]);
      }
    }
    return all.entries();
  }

  NetworkOn<Device> network_;
  Recipe recipe_;
  nn::AdamW<Floats> adam_;
  nn::Muon<Floats> muon_;
  std::optional<nn::Replayed<Floats>> update_;
  std::pair<bool, bool> mode_;  ///< Whether that was made with frozen statistics, and with recomputing.
  Index step_ = 0, skipped_in_a_row_ = 0;
};

}  // namespace agd::stereo
