// The trainer, on a model that has nothing to do with stereo, and then on AGDNet.

#include <barrier>
#include <set>

#include "agd/stereo/trainer.hpp"
#include "agd/train/run.hpp"
#include "pairs.hpp"

namespace test {
namespace {

struct TwoLayers : nn::Module<Floats> {
  nn::ConvNorm2d<Floats> hidden{2, 8};
  nn::Conv2d<Floats> out{8, 1};

  void list(nn::Inventory<Floats>& all) const override {
    all.add("hidden", hidden);
    all.add("out", out);
  }
};

/// Samples have from none to all of their truth.
train::Trainer<Floats> toy_trainer(const train::Plan& plan,
                                   const std::shared_ptr<Team>& team = std::make_shared<Team>()) {
  nn::seed_weights(1);
  const TwoLayers model;
  const auto terms = [](const auto& batch) { return sum(map(KnownTruth<float>{9}, batch[1])); };
  const auto means = [model](const auto& batch) {
    const Floats loss = masked_smooth_l1(model.out(model.hidden(batch[0], {.relu = true})), batch[1], 9);
    return train::Objective<Floats>::Means{loss, 2 * loss};
  };
  const auto batches = [=](Index step) {
    std::vector<Floats> inputs, truths;
    for (const Index sample : plan.samples(step, *team)) {
      inputs.push_back(Random(sample).normal<Floats>({4, 5, 2}, static_cast<double>(sample % 3)));
      truths.push_back(sum(inputs.back(), {2}, true) - (sample % 5 == 1 ? 99.F : 0.F));
    }
    return std::vector{stack(inputs), stack(truths)};
  };
  return {model, {terms, means}, batches, plan, team};
}

Floats joined(const io::Archive<float>& archive) {
  std::vector<Floats> parts;
  parts.reserve(archive.tensors.size());
  for (const auto& stored : archive.tensors) parts.push_back(reshape(stored.second, {-1}));
  return concat(parts, 0);
}

/// The losses of a whole run, and then its weights.
Floats outcome(train::Trainer<Floats> trainer) {
  std::vector<float> losses;
  while (!trainer.finished()) losses.push_back(static_cast<float>(trainer.step().loss));
  return concat({Floats::from({std::ssize(losses)}, losses), joined(trainer.weights())}, 0);
}

/// Threads as ranks. A sum that was only started holds NaN until it is finished.
struct ThreadTeam : Team {
  std::barrier<>* meeting = nullptr;
  std::vector<std::vector<float>>* offers = nullptr;
  std::vector<std::pair<float*, std::vector<float>>> pending;

  void sum(float* data, Index count) override {
    (*offers)[rank].assign(data, data + count);
    meeting->arrive_and_wait();
    std::fill_n(data, count, 0);
    for (const auto& offer : *offers) std::transform(offer.begin(), offer.end(), data, data, std::plus{});
    meeting->arrive_and_wait();
  }
  void start_sum(float* data, Index count) override {
    pending.emplace_back(data, std::vector(data, data + count));
    std::fill_n(data, count, NAN);
  }
  void finish_sums() override {
    for (const auto& [data, own] : std::exchange(pending, {}))
      sum(data, std::copy(own.begin(), own.end(), data) - data);
  }
};

}  // namespace

TEST_CASE("any number of ranks, with unequal shares and unequal truth, train the same model as one") {
  const train::Plan plan{.steps = 6, .batch = 9, .accumulate = 2, .rate = 0.02, .average = 0.5};
  const Floats expected = outcome(toy_trainer(plan));
  for (const int ranks : {2, 3}) {
    std::barrier meeting(ranks);
    std::vector<std::vector<float>> offers(ranks);
    std::vector<std::future<Floats>> results;
    for (int rank = 0; rank < ranks; ++rank) {
      const auto team = std::make_shared<ThreadTeam>();
      std::tie(team->rank, team->size, team->meeting, team->offers) = std::tuple{rank, ranks, &meeting, &offers};
      results.push_back(std::async(std::launch::async, [=] { return outcome(toy_trainer(plan, team)); }));
    }
    for (auto& result : results) CHECK(difference(result.get(), expected) < 1e-5);
  }
}

TEST_CASE("with frozen statistics, a batch in parts equals the whole batch") {
  train::Plan plan{.steps = 4, .batch = 5, .rate = 0.02, .frozen_share = 1};
  const Floats whole = outcome(toy_trainer(plan));
  plan.accumulate = 5;
  CHECK(difference(outcome(toy_trainer(plan)), whole) < 1e-5);
}

TEST_CASE("the averaged weights are the moving average of the model's") {
  auto trainer = toy_trainer({.steps = 30, .rate = 0.02, .average = 0.6});
  Floats expected = joined(trainer.weights());
  for (float step = 0; !trainer.finished(); ++step) {
    trainer.step();
    expected = expected + std::max(0.4F, 9 / (step + 10)) * (joined(trainer.checkpoint().model) - expected);
  }
  CHECK(difference(joined(trainer.weights()), expected) < 1e-6);
}

TEST_CASE("a stopped run resumes to the same files, and keeps the best weights") {
  const Folder folder;
  const train::Plan plan{.steps = 9, .rate = 0.02, .average = 0.9, .muon = true};
  Floats best;
  const auto go = [&](const std::string& name, Index until) {
    auto trainer = toy_trainer(plan);
    const train::RunFolder files{folder / name};
    train::Run run(trainer, files);
    run.housekeeping.validate_every = 2;
    if (files.holds_run()) train::read_checkpoint(files.checkpoint, [&](const auto& saved) { run.resume(saved); });
    run.stop_requested = [&] { return trainer.steps_done() == until; };
    run.validate = [&](const auto& weights) {
      if (trainer.steps_done() == 4) best = joined(weights);
      return train::Validation{{{"score", 1}}, std::abs(trainer.steps_done() - 4)};
    };
    run.go();
  };
  go("unbroken", -1);
  go("broken", 5);
  std::ofstream(folder / "broken/log.jsonl", std::ios::app) << "{\"step\":6,\"loss\":1}\n{\"step\":7,\"lo";
  put(folder / "broken/.agd-1.part", "left by a kill");
  go("broken", -1);
  CHECK(folder.files() == 10);
  for (const char* file : {"/checkpoint.safetensors", "/weights.safetensors", "/log.jsonl"}) {
    CHECK(io::read_file(folder / join("broken", file)) == io::read_file(folder / join("unbroken", file)));
  }
  CHECK(difference(joined(io::read_safetensors(folder / "broken/best.safetensors")), best) == 0);
}

TEST_CASE("the paper's recipes have its rates in each epoch") {
  const auto rates = [](const char* name, const std::vector<Index>& epochs) {
    const std::vector<stereo::PairFiles> pairs(20);  // Three steps an epoch.
    const train::Plan plan = stereo::make_trainer(tiny_network(), stereo::recipe_named(name), pairs).plan();
    Values all{static_cast<double>(plan.steps)};
    for (const Index epoch : epochs) {
      CHECK(plan.rate_share(3 * epoch) == plan.rate_share(3 * epoch + 2));
      all.push_back(std::round(1e-3 / (plan.rate * plan.rate_share(3 * epoch))));
    }
    return all;
  };
  CHECK(rates("sceneflow", {0, 9, 10, 14, 15, 29, 30, 37, 38, 39}) ==
        Values{120, 1, 1, 2, 2, 4, 16, 32, 256, 512, 512});
  CHECK(rates("kitti2015", {0, 199, 200, 299}) == Values{900, 1, 1, 10, 10});
}

TEST_CASE("each epoch is a new order without repeats, whatever was asked before") {
  train::Epochs epochs(11, 3, 5);
  std::array<std::vector<Index>, 2> orders;
  for (Index sample = 0; sample < 18; ++sample) orders[sample / 9].push_back(epochs.item(sample));
  for (const auto& order : orders) CHECK(std::set(order.begin(), order.end()).size() == 9);
  CHECK(orders[0] != orders[1]);
  CHECK(train::Epochs(11, 3, 5).item(13) == orders[1][4]);
}

TEST_CASE("a batch of pairs depends neither on the threads nor on the steps before it") {
  const Folder folder;
  std::vector<stereo::PairFiles> pairs;
  for (const std::string name : {"a", "b", "c"}) {
    put_pair(folder / name, "l.png", "r.png", "d.pfm");
    pairs.push_back({name, folder / name / "l.png", folder / name / "r.png", folder / name / "d.pfm"});
  }
  const stereo::Recipe recipe{{.steps = 9, .batch = 2}, stereo::Augmentation::full(16, 32)};
  const auto last_of = [&](int count, const std::vector<Index>& steps) {
    const Threads threads(count);
    auto batches = stereo::pair_batches<Cpu>(pairs, recipe, std::make_shared<Team>());
    std::vector<float> right;
    for (const Index step : steps) right = batches(step)[1].to_vector();
    return right;
  };
  CHECK(last_of(4, {0, 1, 2, 3}) == last_of(1, {3}));
  CHECK(last_of(4, {5, 3}) == last_of(1, {3}));
  CHECK(last_of(1, {2}) != last_of(1, {3}));
}

TEST_CASE("training sees 12 bits in a file of 16 as bright as matching does") {
  const Folder folder;
  std::string view = "P2 16 16 65535";
  for (int pixel = 0; pixel < 256; ++pixel) view += " 4000";
  put(folder / "view.pgm", view);
  put_map(folder / "d.pfm", Floats::ones({16, 16}));
  const stereo::PairFiles files{"", folder / "view.pgm", folder / "view.pgm", folder / "d.pfm"};
  const auto batch = stereo::pair_batches<Cpu>({files}, {{.batch = 1}, {16, 16}}, std::make_shared<Team>())(0);
  for (const int side : {0, 1}) CHECK(mean(batch[side]).item() == doctest::Approx(16 * 4000. / 65535));
}

TEST_CASE("training on scenes lowers the loss, and bf16 follows fp32") {
  stereo::Recipe recipe{{.steps = 120, .batch = 2, .rate = 0.01}, {16, 64}, 16};
  auto trainer = stereo::make_trainer(tiny_network(), recipe);
  std::array<double, 4> quarters{};
  while (!trainer.finished()) {
    const Index quarter = trainer.steps_done() / 30;
    quarters[quarter] += trainer.step().loss;
  }
  CHECK(quarters[3] < 0.92 * quarters[0]);

  recipe = {{.steps = 10, .batch = 2}, {32, 64}, 32};
  auto full = stereo::make_trainer(tiny_network(), recipe);
  recipe.mixed_precision = true;
  auto mixed = stereo::make_trainer(tiny_network(), recipe);
  while (!full.finished()) CHECK(mixed.step().loss == doctest::Approx(full.step().loss).epsilon(0.02));
  CHECK(difference(joined(mixed.weights()), joined(full.weights())) > 0);
}

TEST_CASE("neither a gradient that is not finite nor a batch without truth harms the weights") {
  const stereo::Recipe recipe{{.batch = 2, .weight_decay = 0, .frozen_share = 1, .muon = true}, {16, 32}, 16};
  const stereo::Network network = tiny_network();
  auto trainer = stereo::make_trainer(network, recipe);
  auto batch = trainer.next_batch();
  batch[2] = Floats::full(batch[2].shape(), INFINITY);
  CHECK(std::isnan(trainer.start_step(batch)().loss));
  CHECK(all_values(network) == all_values(tiny_network()));

  network.hourglasses[0].conv1.conv.weight.assign(Floats::full({}, 3e38F));
  const std::vector<float> before = all_values(network);
  CHECK(!stereo::make_trainer(network, {{.batch = 2}, {16, 32}, 16}).step().applied);
  CHECK(all_values(network) == before);
}

}  // namespace test
