#pragma once

// The part of a training step that runs on the device: forward, backward, the exchange and the optimiser.

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agd/nn/average.hpp"
#include "agd/nn/guards.hpp"
#include "agd/nn/muon.hpp"
#include "agd/ops/reduce.hpp"
#include "agd/train/exchange.hpp"
#include "agd/train/plan.hpp"

namespace agd::train {

/// What a model is trained for. Neither function may read a value on the host, because a GPU replays them.
template <class Tensor>
struct Objective {
  using Batch = std::vector<Tensor>;  ///< The first axis of each counts the samples.

  struct Means {
    Tensor loss, error;  ///< The error is only logged.
  };

  /// How many terms those are the means of, such as the pixels with truth. Parts and ranks are weighed by it.
  std::function<Tensor(const Batch&)> terms;
  std::function<Means(const Batch&)> means;
  std::string without_terms = "the loss had no terms";  ///< Tells the user why a run has nothing to learn from.
  /// The share of the rate for parameters whose names start so. With 0 they are not trained.
  std::map<std::string, double> rate_shares = {};

  double rate_share(const std::string& name) const {
    double share = 1;
    for (const auto& [prefix, given] : rate_shares) share = name.starts_with(prefix) ? given : share;
    return share;
  }
};

/// Copies of it share all their tensors.
template <class Tensor>
struct Update {
  using Batch = std::vector<Tensor>;
  Objective<Tensor> objective;
  Plan plan;
  std::shared_ptr<Team> team;
  std::vector<nn::Named<Tensor>> state, averages{};
  nn::AdamW<Tensor> adam;
  nn::Muon<Tensor> muon;
  nn::StatisticsBackup<Tensor> statistics;

  Update(const nn::Module<Tensor>& model, Objective<Tensor> aim, const Plan& settings, std::shared_ptr<Team> members)
      : objective(std::move(aim)),
        plan(settings),
        team(std::move(members)),
        state(model.state()),
        adam({}, plan.rate, plan.weight_decay),
        muon({}, plan.rate, plan.weight_decay),
        statistics(model) {
    std::vector<Tensor> matrices;
    for (const auto& [name, tensor, trained] : model.named_parameters()) {
      const double share = objective.rate_share(name);
      const bool for_muon = plan.muon && share == 1 && nn::Muon<Tensor>::suits(tensor);
      if (for_muon) matrices.push_back(tensor);
      if (!for_muon && share > 0) adam.add(tensor, share);
    }
    muon = nn::Muon<Tensor>(matrices, plan.rate, plan.weight_decay);
    if (plan.average > 0) averages = state;
    for (auto& entry : averages) entry.tensor = entry.tensor.clone();
  }

  /// From a batch, followed by the shares of the rate and of the average, to the loss, the error and the gradients'
  /// scale. If that is not finite, nothing was learned.
  Tensor operator()(const Batch& inputs) {
    statistics.save();
    const auto [gradients, means] = differentiate({inputs.begin(), inputs.end() - 2});
    const Tensor scale = nn::clipping_scale(gradients, plan.clip > 0 ? plan.clip : INFINITY), &rate = inputs.end()[-2];
    const auto split = gradients.begin() + std::ssize(adam.parameters);
    adam.step({gradients.begin(), split}, scale, rate);
    muon.step({split, gradients.end()}, scale, rate);
    statistics.restore_unless_finite(scale);
    if (!averages.empty()) nn::move_averages(averages, state, inputs.back());
    return concat({means, reshape(scale, {1})}, 0);
  }

 private:
  /// Adam's gradients and then Muon's, and the means, all of the whole batch of all ranks. Means of no terms are NaN.
  std::pair<std::vector<Tensor>, Tensor> differentiate(const Batch& batch) const {
    const std::vector<Plan::Shard> shards = plan.shards(*team);
    std::vector<Batch> parts;
    std::vector<Tensor> terms;
    for (Index first = 0; const Plan::Shard& shard : shards) {
      const Index last = first + shard.last - shard.first;
      parts.push_back(batch);
      for (Tensor& samples : parts.back()) samples = slice(samples, 0, first, last);
      terms.push_back(objective.terms(parts.back()));
      first = last;
    }
    const Pooling whole{team.get()};
    const Tensor all_terms = whole.sum(sum(stack(terms)));

    std::vector<Tensor> trained = adam.parameters;
    trained.insert(trained.end(), muon.parameters.begin(), muon.parameters.end());
    std::vector<Tensor> totals(trained.size());
    GradientExchange exchange(*team, trained);
    Tensor means = Tensor::zeros({2});
    for (std::size_t part = 0; part < parts.size(); ++part) {
      const Scoped pooled(pooling(), Pooling{team.get(), shards[part].share});
      const Tensor weight = map(DivideOrZero{}, terms[part], all_terms);
      Tape tape;
      const auto own = objective.means(parts[part]);
      tape.each_gradient(own.loss * weight, trained, [&](std::size_t i, const Tensor& gradient) {
        totals[i] = part == 0 ? gradient : totals[i] + gradient;
        if (part + 1 == parts.size()) totals[i] = exchange.submit(totals[i]);
      });
      means = means + terms[part] * stack(std::vector{own.loss, own.error});
    }
    exchange.finish();
    return {totals, whole.sum(means) / all_terms};
  }
};

}  // namespace agd::train
