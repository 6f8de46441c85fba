#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "agd/io/state.hpp"
#include "agd/nn/recompute.hpp"
#include "agd/nn/replayed.hpp"
#include "agd/train/checkpoint.hpp"
#include "agd/train/update.hpp"

namespace agd::train {

struct StepReport {
  Index step;                ///< From 1.
  double loss, error, rate;  ///< The first two are NaN if the batch had no terms.
  bool applied;              ///< False if the gradient was not finite. The model is then as it was before the step.
};

/// Trains any model in place. A batch depends only on its step, and the rest of its state is in a checkpoint, so a
/// resumed run ends with the same bits as an unbroken one.
template <class Tensor>
class Trainer {
 public:
  using Batch = std::vector<Tensor>;
  /// From a step to this rank's samples, which `Plan::samples` names.
  using Batches = std::function<Batch(Index)>;
  static constexpr Index most_skipped_steps = 10;  ///< In a row. With more, the run has diverged.
  static constexpr Index most_empty_steps = 50;    ///< In a row. Sparse truth can leave a few crops empty.

  io::Metadata metadata;                              ///< Goes into weights files and checkpoints.
  std::map<std::string, agd::Tensor<float>> padding;  ///< What weights files hold beyond the model's own tensors.

  Trainer(const nn::Module<Tensor>& model, Objective<Tensor> objective, Batches batches, const Plan& plan,
          std::shared_ptr<Team> team = std::make_shared<Team>())
      : update_(model, std::move(objective), plan, std::move(team)), batches_(std::move(batches)) {
    plan.check(update_.team->size);
  }

  const Plan& plan() const { return update_.plan; }
  Team& team() const { return *update_.team; }
  Index steps_done() const { return step_; }
  bool finished() const { return step_ >= plan().steps; }

  StepReport step() { return start_step(next_batch())(); }

  Batch next_batch() const { return batches_(step_); }

  /// Queues a step on the device. The result waits for its report: call it once, before the trainer moves or saves,
  /// but after the next step has started, so that a GPU always has work.
  std::function<StepReport()> start_step(Batch batch) {
    require(!finished(), "the run has done all of its ", plan().steps, " steps");
    const nn::FreezeStatistics freeze(plan().frozen(step_));
    const std::pair mode{plan().frozen(step_), nn::saving_memory()};
    if (std::exchange(mode_, mode) != mode || !replayed_) replayed_.emplace(update_);

    const double share = plan().rate_share(step_);
    for (const double x : {share, plan().average_share(step_)}) batch.push_back(Tensor::full({}, float(x)));
    const Tensor figures = team().size > 1 ? update_(batch) : (*replayed_)(batch);
    const auto later = [&](Index i) { return slice(figures, 0, i, i + 1).item_later(); };
    return [this, step = ++step_, rate = plan().rate * share, loss = later(0), error = later(1), scale = later(2)] {
      const bool applied = is_finite(scale());
      skipped_in_a_row_ = applied ? 0 : skipped_in_a_row_ + 1;
      require(skipped_in_a_row_ <= most_skipped_steps, "training diverged: no gradient was finite from step ",
              step - most_skipped_steps, " to ", step, "; start again with a lower rate");
      empty_in_a_row_ = applied && !is_finite(loss()) ? empty_in_a_row_ + 1 : 0;
      require(empty_in_a_row_ < std::min(plan().steps, most_empty_steps), "there is nothing to learn from: in ",
              empty_in_a_row_, " steps, ", update_.objective.without_terms);
      return StepReport{step, loss(), error(), rate, applied};
    };
  }

  /// The model's, or their average if the plan keeps one.
  io::Archive<float> weights() const {
    io::Archive<float> archive = archive_of(update_.averages.empty() ? update_.state : update_.averages);
    archive.tensors.insert(padding.begin(), padding.end());
    return archive;
  }

  Checkpoint checkpoint() const {
    return {archive_of(update_.state),
            archive_of(optimizer_state()),
            {{"step", step_}, {"updates", update_.adam.steps.item()}}};
  }

  void restore(const Checkpoint& checkpoint) {
    io::load_state(update_.state, checkpoint.model);
    io::load_state(optimizer_state(), checkpoint.optimizer);
    step_ = checkpoint.notes.at("step");
    require(step_ >= 0 && step_ <= plan().steps, "step ", step_, " is not within a run of ", plan().steps);
    update_.adam.steps.assign(update_.adam.steps.from({}, {checkpoint.notes.at("updates").get<Index>()}));
  }

 private:
  io::Archive<float> archive_of(const std::vector<nn::Named<Tensor>>& state) const {
    io::Archive<float> archive{{}, metadata};
    io::store_state(state, archive);
    return archive;
  }

  std::vector<nn::Named<Tensor>> optimizer_state() const {
    std::map<TensorId, std::string> names;
    for (const auto& entry : update_.state) names.emplace(entry.tensor.id(), entry.name);
    nn::Inventory<Tensor> all;
    const auto add = [&](const char* kind, const std::vector<Tensor>& parameters, const std::vector<Tensor>& values) {
      for (std::size_t i = 0; i < values.size(); ++i) {
        all.buffer(join("optimizer.", kind, '.', names[parameters[i].id()]), values[i]);
      }
    };
    add("mean", update_.adam.parameters, update_.adam.means);
    add("square", update_.adam.parameters, update_.adam.squares);
    add("momentum", update_.muon.parameters, update_.muon.momenta);
    for (const auto& entry : update_.averages) all.buffer("optimizer.average." + entry.name, entry.tensor);
    return all.entries();
  }

  Update<Tensor> update_;
  Batches batches_;
  std::optional<nn::Replayed<Tensor>> replayed_;
  std::pair<bool, bool> mode_;  ///< Whether that was made with frozen statistics, and with recomputing.
  Index step_ = 0, skipped_in_a_row_ = 0, empty_in_a_row_ = 0;
};

}  // namespace agd::train
