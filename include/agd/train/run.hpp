#pragma once

// A whole run of a trainer, with its folder: the checkpoint, the weights, the best weights and the log.

#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "agd/train/log.hpp"
#include "agd/train/trainer.hpp"

namespace agd::train {

/// Choices that a checkpoint remembers, but that a resumed run may change.
struct Housekeeping {
  Index save_every = 0;          ///< In steps. 0 means every two minutes.
  Index validate_every = 0;      ///< 0 means twenty times a run, but at least 100 steps apart.
  std::string storage = "fp32";  ///< Of the weights files: fp32, fp16 or bf16.
  bool recompute = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Housekeeping, save_every, validate_every, storage, recompute)

struct RunFolder {
  io::Path path;
  io::Path checkpoint = path / "checkpoint.safetensors", weights = path / "weights.safetensors",
           best = path / "best.safetensors", log = path / "log.jsonl";

  /// A run that failed in its first step leaves an empty log, and nothing to lose.
  bool holds_run() const {
    namespace fs = std::filesystem;
    return fs::exists(weights) || fs::exists(best) || (fs::exists(log) ? !fs::is_empty(log) : fs::exists(checkpoint));
  }
};

struct Validation {
  nlohmann::json figures = nlohmann::json::object();  ///< For the log.
  std::optional<double> badness{};                    ///< The weights with the least are kept.
};

/// Only the first rank writes, validates and calls `on_step`.
template <class Tensor>
class Run {
  using Clock = std::chrono::steady_clock;

 public:
  Housekeeping housekeeping;
  nlohmann::json notes = nlohmann::json::object();  ///< The caller's own, kept in checkpoints.
  std::function<Validation(const io::Archive<float>& weights)> validate;
  std::function<void(const StepReport&, const Log&)> on_step;
  std::function<bool()> stop_requested;

  Index skipped = 0;          ///< The steps whose gradient was not finite, since `go` was called.
  double waited_seconds = 0;  ///< For batches, likewise.

  /// `yardstick` names what `validate` measures. A resumed run forgets a best score of another name.
  Run(Trainer<Tensor>& trainer, RunFolder folder, std::string yardstick = "")
      : trainer_(trainer), folder_(std::move(folder)), yardstick_(std::move(yardstick)) {}

  void resume(const Checkpoint& checkpoint) {
    trainer_.restore(checkpoint);
    housekeeping = checkpoint.notes.at("housekeeping");
    if (const auto best = checkpoint.notes.find("best"); best != checkpoint.notes.end() && best->contains(yardstick_)) {
      best_ = best->at(yardstick_).template get<double>();
    }
    resumed_ = true;
  }

  const std::optional<Log>& log() const { return log_; }

  /// Trains until the plan is done or a stop is requested, and saves.
  void go() {
    if (trainer_.team().rank == 0) open_folder();
    const nn::SaveMemory save_memory(housekeeping.recompute);
    while (!trainer_.finished()) {
      auto batch = next_batch();
      if (!batch) return;
      auto started = trainer_.start_step(std::move(*batch));
      report();
      running_ = std::move(started);
      if (Tensor::on_cpu) report();  // It has finished already.
      if (!log_) continue;
      const bool judged = validate && (trainer_.finished() || is_due(validate_every()));
      if (judged) judge();
      const bool late = Clock::now() - saved_at_ > std::chrono::minutes(2);
      if (!trainer_.finished() && (judged || (housekeeping.save_every > 0 ? is_due(housekeeping.save_every) : late)))
        save();
    }
    save();
  }

 private:
  bool is_due(Index period) const { return trainer_.steps_done() % period == 0; }

  Index validate_every() const {
    return housekeeping.validate_every > 0 ? housekeeping.validate_every
                                           : std::max<Index>(100, trainer_.plan().steps / 20);
  }

  void open_folder() {
    io::make_folder(folder_.path);
    lock_ = io::lock_folder(folder_.path);
    require(resumed_ || !folder_.holds_run(), folder_.path.string(),
            " already holds a run; resume it (--resume) or choose another folder");
    if (resumed_) io::remove_unfinished_files(folder_.path);
    log_.emplace(folder_.log, trainer_.steps_done(), trainer_.plan().steps);
    if (!resumed_) save_checkpoint();
  }

  /// Gives none, and saves, if any rank is asked to stop or cannot read a sample. That rank then throws.
  std::optional<std::vector<Tensor>> next_batch() {
    const auto start = Clock::now();
    std::vector<Tensor> batch;
    std::exception_ptr failure;
    try {
      batch = trainer_.next_batch();
    } catch (const Error&) {
      failure = std::current_exception();
    }
    waited_seconds += std::chrono::duration<double>(Clock::now() - start).count();
    if (!trainer_.team().any(failure || (stop_requested && stop_requested()))) return batch;
    if (trainer_.steps_done() > 0) save();
    trainer_.team().any(false);  // A rank that left before the first had saved would end the job.
    if (failure) std::rethrow_exception(failure);
    return std::nullopt;
  }

  void report() {
    if (!running_) return;
    const StepReport step = std::exchange(running_, nullptr)();
    skipped += step.applied ? 0 : 1;
    if (!log_) return;
    log_->add({{"step", step.step},
               {"loss", step.loss},
               {"error", step.error},
               {"rate", step.rate},
               {"applied", step.applied}});
    if (on_step) on_step(step, *log_);
  }

  void judge() {
    report();
    Validation validation;
    try {
      validation = validate(trainer_.weights());
    } catch (...) {
      save();
      throw;
    }
    validation.figures["step"] = trainer_.steps_done();
    if (log_ && validation.figures.size() > 1) log_->add(validation.figures);
    if (!validation.badness || (best_ && *best_ <= *validation.badness)) return;
    save_weights(folder_.best);
    best_ = validation.badness;
  }

  void save() {
    report();
    if (!log_) return;
    save_checkpoint();
    save_weights(folder_.weights);
    saved_at_ = Clock::now();
  }

  void save_checkpoint() const {
    Checkpoint checkpoint = trainer_.checkpoint();
    checkpoint.notes.update(notes);
    checkpoint.notes["housekeeping"] = housekeeping;
    if (best_) checkpoint.notes["best"][yardstick_] = *best_;
    write_checkpoint(folder_.checkpoint, std::move(checkpoint));
  }

  void save_weights(const io::Path& path) const {
    io::write_file(path, io::encode_safetensors(trainer_.weights(), io::storage_named(housekeeping.storage)));
  }

  Trainer<Tensor>& trainer_;
  RunFolder folder_;
  std::string yardstick_;
  std::shared_ptr<void> lock_;
  std::optional<Log> log_;
  std::optional<double> best_;
  std::function<StepReport()> running_;  ///< A GPU's step is reported while the next one runs.
  Clock::time_point saved_at_ = Clock::now();
  bool resumed_ = false;
};

}  // namespace agd::train
