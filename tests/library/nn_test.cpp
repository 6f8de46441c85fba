#include "support.hpp"

namespace test {

TEST_CASE("batch norm learns its statistics only while a tape records and it is not frozen") {
  const nn::BatchNorm<Doubles> norm(1);
  const Doubles x = Doubles::from({2, 1}, {1, 5});
  CHECK(difference(norm(x), x) < 1e-5);
  const Tape tape;
  {
    const nn::FreezeStatistics freeze;
    CHECK(difference(norm(x), x) < 1e-5);
  }
  CHECK(norm.running.mean.item() == 0);
  CHECK(difference(norm(x), Doubles::from({2, 1}, {-1, 1})) < 1e-5);
  CHECK(norm.running.mean.item() == doctest::Approx(0.3));
  CHECK(norm.running.variance.item() == doctest::Approx(0.9 + 0.1 * 8));
}

TEST_CASE("the variance of values far from zero keeps its digits") {
  const Floats x = Floats::from({2, 1}, {10'000, 10'002});
  CHECK(moments(x).variance.item() == 1);
}

TEST_CASE("fused inference equals the separate layers, and leaves a shared addend alone") {
  Random random(1);
  for (const nn::ConvSettings& settings : {nn::ConvSettings{.bias = true}, {.stride = 2, .transposed = true}}) {
    const nn::ConvNorm3d<Doubles> layer(3, 5, settings);
    for (const auto& entry : layer.norm.state()) entry.tensor.assign(random.uniform<Doubles>({5}, 0.5, 2));
    const auto x = random.normal<Doubles>({1, 2, 3, 4, 3}), add = random.normal<Doubles>(layer.conv(x).shape());
    const Doubles expected = relu(layer.norm(layer.conv(x)) + add), kept = add.clone();
    CHECK(difference(layer(x, {add, true}), expected) < 1e-12);
    CHECK(difference(add, kept) == 0);
    CHECK(difference(layer(x, {add.clone(), true}), expected) < 1e-12);
  }
}

TEST_CASE("a recomputed module has the same gradients and statistics") {
  const auto run = [](bool save, bool frozen) {
    nn::seed_weights(1);
    const nn::ConvNorm2d<Doubles> layer(2, 3);
    const auto x = Random(2).normal<Doubles>({2, 3, 3, 2});
    Tape tape;
    Doubles loss;
    {
      const nn::SaveMemory save_memory(save);
      const nn::FreezeStatistics freeze(frozen);
      loss = sum(tanh(nn::block(layer, x)));
    }
    const auto gradients = tape.gradients(loss, {x, layer.conv.weight});
    return concat({reshape(gradients[0], {-1}), reshape(gradients[1], {-1}), layer.norm.running.mean}, 0).to_vector();
  };
  CHECK(run(true, false) == run(false, false));
  CHECK(run(true, true) == run(false, true));
}

TEST_CASE("orthogonalizing keeps the singular vectors and evens out the singular values") {
  const Doubles u = Doubles::from({1, 2, 2}, {0.6, -0.8, 0.8, 0.6}),
                v = Doubles::from({1, 2, 3}, {0, 1, 0, 0.6, 0, 0.8});
  const Doubles x = matmul(u * Doubles::from({2}, {50, 1}), v);
  const Doubles values = matmul(matmul(transpose(u), nn::orthogonalize(x)), transpose(v));
  CHECK(std::abs(values(0, 0, 1)) + std::abs(values(0, 1, 0)) < 1e-9);
  for (const Index i : {0, 1}) CHECK(std::abs(values(0, i, i) - 0.95) < 0.35);
  CHECK(difference(nn::orthogonalize(transpose(x)), transpose(nn::orthogonalize(x))) < 1e-12);
}

TEST_CASE("Muon moves each parameter along its own momentum, and skips a step that is not finite") {
  Random random(1);
  std::vector<Doubles> weights, first, second;
  for (const Shape& shape : {Shape{2, 3, 3}, {4, 4}, {2, 9}}) {
    for (auto* list : {&weights, &first, &second}) list->push_back(random.normal<Doubles>(shape));
  }
  nn::Muon muon(weights, 0.1, 0.5);
  muon.step(first);
  muon.step(second, Doubles::full({}, NAN));
  const std::vector before{weights[0].clone(), weights[1].clone(), weights[2].clone()};
  muon.step(second, Doubles::full({}, 2), Doubles::full({}, 0.5));
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const Doubles push = reshape(1.95 * 2 * second[i] + 0.95 * 0.95 * first[i], {1, weights[i].size(0), -1});
    const Doubles direction = reshape(nn::orthogonalize(push), weights[i].shape());
    CHECK(difference(weights[i], 0.975 * before[i] - 0.05 * 0.2 * std::sqrt(push.size(2)) * direction) < 1e-9);
  }
}

TEST_CASE("the peak's expectation ignores a rival match, which lowers its mass") {
  const Doubles scores = log(Doubles::from({1, 8, 1, 1}, {0.01, 0.1, 0.4, 0.2, 0.04, 0.02, 0.03, 0.2}));
  const auto peak = peak_expectation(scores);
  CHECK(peak.level.item() == doctest::Approx((0.1 + 2 * 0.4 + 3 * 0.2) / 0.7));
  CHECK(peak.mass.item() == doctest::Approx(0.7));
  const auto many = Random(1).normal<Doubles>({2, 7, 2, 3});
  CHECK(gradient_error([&] { return sum(tanh(peak_expectation(many).level / 4)); }, {many}) < 1e-6);
}

TEST_CASE("guided upsampling gives each pixel the cell that its shares choose") {
  const nn::GuidedUpsampling<Doubles> guide(4);
  guide.shares.weight.assign(Doubles::zeros({}));
  const auto chosen = [](Index y, Index x) { return (y % 4 * 4 + x % 4) % 9; };
  for (const auto [y, x] : indices<2>({4, 4})) guide.shares.bias(chosen(y, x) * 16 + y * 4 + x) = 100;
  const auto cells = Random(1).uniform<Doubles>({1, 2, 3});
  const Doubles pixels = guide.enlarge(cells, cells, Doubles::ones({1, 8, 12, 3}));
  for (const auto [y, x] : indices<2>({8, 12})) {
    const Index row = std::clamp<Index>(y / 4 + chosen(y, x) / 3 - 1, 0, 1);
    const Index column = std::clamp<Index>(x / 4 + chosen(y, x) % 3 - 1, 0, 2);
    CHECK(pixels(0, y, x) == doctest::Approx(cells(0, row, column)));
  }
}

TEST_CASE("guided upsampling blends along a slope, but across an edge only while a tape records") {
  const nn::GuidedUpsampling<Doubles> guide(4);
  guide.shares.weight.assign(Doubles::zeros({}));
  guide.shares.bias.assign(Doubles::zeros({}));
  for (Index pixel = 0; pixel < 16; ++pixel) guide.shares.bias(4 * 16 + pixel) = std::log(2);  // The cell's own share.
  const Doubles cells = Doubles::from({1, 1, 3}, {10, 12, 30}), image = Doubles::ones({1, 4, 12, 3});
  const auto middle = [&] { return guide.enlarge(cells, cells, image)(0, 1, 5); };
  CHECK(middle() == doctest::Approx((3 * 10 + 4 * 12) / 7.));
  const Tape tape;
  CHECK(middle() == doctest::Approx((3 * 10 + 4 * 12 + 3 * 30) / 10.));
}

TEST_CASE("modules name their tensors, and weights repeat with the seed") {
  nn::seed_weights(3);
  const nn::ConvNorm2d<Floats> layer(16, 64);
  std::string names;
  for (const auto& entry : layer.state()) names += entry.name + (entry.trained ? " " : "* ");
  CHECK(names == "0.weight 1.weight 1.bias 1.running_mean* 1.running_var* ");
  CHECK(mean(layer.conv.weight * layer.conv.weight).item() * 9 * 64 == doctest::Approx(2).epsilon(0.03));
  nn::seed_weights(3);
  CHECK(nn::Conv2d<Floats>(16, 64).weight.to_vector() == layer.conv.weight.to_vector());
}

TEST_CASE("a layer's default padding keeps the size, apart from the stride") {
  const Doubles x = Doubles::ones({1, 4, 6, 1});
  CHECK(nn::Conv2d<Doubles>(1, 2, {.kernel = 5, .dilation = 2})(x).shape() == Shape{1, 4, 6, 2});
  CHECK(nn::Conv2d<Doubles>(1, 2, {.stride = 2})(x).shape() == Shape{1, 2, 3, 2});
  for (const Index kernel : {2, 3, 4}) {
    CHECK(nn::Conv2d<Doubles>(1, 2, {.kernel = kernel, .stride = 2, .transposed = true})(x).shape() ==
          Shape{1, 8, 12, 2});
  }
}

TEST_CASE("Adam and AdamW follow the published update") {
  for (const double decay : {0.0, 0.1}) {
    const Doubles weight = Doubles::full({1}, 2);
    nn::Adam<Doubles> adam({weight}, {.rate = 0.1, .weight_decay = decay});
    double expected = 2, m = 0, v = 0;
    for (int t = 1; t <= 5; ++t) {
      const double g = std::sin(t) * 1e-7;  // Small enough for epsilon to matter.
      adam.step({Doubles::full({1}, 2 * g)}, 0.5);
      m = 0.9 * m + 0.1 * g;
      v = 0.999 * v + 0.001 * g * g;
      expected -=
          0.1 * (decay * expected + m / (1 - std::pow(0.9, t)) / (std::sqrt(v / (1 - std::pow(0.999, t))) + 1e-8));
    }
    CHECK(std::abs(weight.item() - expected) < 1e-12);
  }
  CHECK(nn::global_norm<Doubles>({Doubles::full({1}, 3), Doubles::full({4}, 2)}).item() == 5);
}

TEST_CASE("a convolution learns a filter") {
  Random random(4);
  const auto target = random.normal<Floats>({2, 3, 3, 1});
  const nn::Conv2d<Floats> layer(1, 2);
  nn::Adam adam(layer.parameters(), {.rate = 0.05});
  for (int step = 0; step < 300; ++step) {
    const auto x = random.normal<Floats>({1, 8, 8, 1});
    Tape tape;
    const Floats error = layer(x) - conv(x, target, {.padding = 1});
    adam.step(tape.gradients(mean(error * error), layer.parameters()));
  }
  CHECK(difference(layer.weight, target) < 1e-3);
}

TEST_CASE("a layer that is used twice has one gradient and two names") {
  struct Twice : nn::Module<Doubles> {
    nn::Conv2d<Doubles> first{2, 2}, second = first;
    std::string second_name = "second";

    Doubles operator()(const Doubles& x) const { return second(first(x)); }
    void list(nn::Inventory<Doubles>& all) const override {
      all.add("first", first);
      all.add(second_name, second);
    }
  } twice;
  CHECK(twice.parameters().size() == 1);
  const auto x = Random(1).normal<Doubles>({1, 3, 3, 2});
  CHECK(gradient_error([&] { return nn::recomputed(twice, x); }, twice.parameters()) < 1e-8);
  CHECK(gradient_error([&] { return recompute({x, x}, [=] { return x * x; }); }, {x}) < 1e-8);
  twice.second_name = "first";
  check_error([&] { twice.state(); }, {"first.weight"});
}

}  // namespace test
