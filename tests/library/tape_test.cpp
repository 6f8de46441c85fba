#include "support.hpp"

namespace test {
namespace {

/// A user's op, with a slope that can be made wrong.
Doubles cube(const Doubles& x, double factor = 3) {
  return record(map([](double v) { return v * v * v; }, x), {x},
                [=](const auto& dy) { return Gradients{factor * x * x * dy}; });
}

}  // namespace

TEST_CASE("gradients add up over every use, reach intermediates, and are zero where nothing flows") {
  const Doubles x = Doubles::from({2}, {3, 4}), unused = Doubles::ones({3});
  Tape tape;
  const Doubles square = x * x;
  const auto gradients = tape.gradients(sum(2 * square + x + 5 * x.detached()), {x, square, unused});
  CHECK(gradients[0].to_vector() == Values{13, 17});
  CHECK(gradients[1].to_vector() == Values{2, 2});
  CHECK(gradients[2].to_vector() == Values{0, 0, 0});
}

TEST_CASE("one tape mixes element types") {
  const Floats x = Floats::from({2}, {1, 2});
  Tape tape;
  const Doubles wide = cast<double>(x);
  CHECK(tape.gradients(sum(wide * wide), std::vector{x})[0].to_vector() == std::vector<float>{2, 4});
}

TEST_CASE("only a live tape keeps tensors, and backward frees them") {
  const Doubles x = Doubles::ones({4});
  const Doubles unrecorded = x * x;
  CHECK(x.is_sole_owner());
  Tape tape;
  {
    const NoTape no_tape;
    const Doubles paused = x * x;
    CHECK(x.is_sole_owner());
  }
  const Doubles loss = sum(x * x);
  CHECK(!x.is_sole_owner());
  tape.gradients(loss, {x});
  CHECK(x.is_sole_owner());
}

TEST_CASE("misuse of the tape is an error, not a zero gradient") {
  const Doubles x = Doubles::ones({2}), early = sum(x);
  check_error([&] { Tape().gradients(early, {x}); }, {"not computed while"});
  Tape tape;
  check_error([&] { tape.gradients(x * x, {x}); }, {"[2]", "sum"});
  tape.gradients(sum(x), {x});
  check_error([&] { tape.gradients(sum(x), {x}); }, {"serves once"});
  Tape other;
  const Doubles wrong = record(Doubles::ones({}), {x}, [](const auto& dy) { return Gradients{dy}; });
  check_error([&] { other.gradients(wrong, {x}); }, {"[]", "[2]"});
}

TEST_CASE("the gradient checker passes a right op and catches a wrong one") {
  const Doubles x = Random(1).normal<Doubles>({5}), before = x.clone();
  CHECK(gradient_error([&] { return cube(x); }, {x}) < 1e-8);
  CHECK(gradient_error([&] { return cube(x, 3.01); }, {x}) > 1e-4);
  CHECK(gradient_error([&] { return cube(x, NAN); }, {x}) > 1);
  CHECK(x.to_vector() == before.to_vector());
}

TEST_CASE("recompute keeps no intermediate and gives the same gradient") {
  const auto x = Random(2).normal<Doubles>({5});
  CHECK(gradient_error([&] { return x * recompute({x}, [=] { return tanh(cube(x)); }); }, {x}) < 1e-8);
  Doubles inner;
  const Tape tape;
  const Doubles y = recompute({x}, [&] { return cube(inner = x + 1); });
  CHECK(inner.is_sole_owner());
}

TEST_CASE("an input that can be remade is not kept") {
  const Doubles x = Doubles::from({2}, {3, 4});
  Tape tape;
  const Doubles doubled = 2 * x;
  offer_remake(doubled, [x] { return 2 * x; });
  const Doubles squared = record(map(Multiply{}, doubled, doubled), {doubled},
                                 [input = saved(doubled)](const auto& dy) { return Gradients{2 * input() * dy}; });
  CHECK(doubled.is_sole_owner());
  CHECK(tape.gradients(sum(squared), {x})[0].to_vector() == Values{24, 32});
}

TEST_CASE("backward overwrites no gradient that the caller or another op still holds") {
  const auto x = Random(3).normal<Floats>({6, 16}), dy = Random(4).normal<Floats>({6, 16}), before = dy.clone();
  const auto gradients_in = [&]<class T>(const Tensor<T>& input, const Tensor<T>& d_output) {
    const nn::BatchNorm<Tensor<T>> norm(16);
    Tape tape;
    const auto inner = norm(input, {.relu = true});
    const auto outer = norm(inner, {.add = input, .relu = true});
    return tape.gradients(outer + inner + input, {input, inner, outer}, d_output);
  };
  const auto tuned = gradients_in(x, dy);
  const auto plain = gradients_in(x.as<double>(), dy.as<double>());
  for (std::size_t i = 0; i < plain.size(); ++i) CHECK(difference(tuned[i], plain[i]) < 1e-5);
  CHECK(dy.to_vector() == before.to_vector());
}

TEST_CASE("a spent tape records no more, and the one around it goes on") {
  const Doubles x = Doubles::from({2}, {3, 4});
  Tape outer;
  Tape inner;
  inner.gradients(sum(x), {x});
  CHECK(outer.gradients(sum(x * x), {x})[0].to_vector() == Values{6, 8});
  CHECK(!recording());
}

TEST_CASE("a dense copy is the same tensor to the tape, and a moved one is gone") {
  Doubles x = Doubles::from({2, 2}, {1, 2, 3, 4});
  Tape tape;
  CHECK(tape.gradients(sum(transpose(x).dense() * x.dense()), {x})[0].to_vector() == Values{2, 6, 4, 8});
  const Doubles taken = std::move(x);
  check_error([&] { x + taken; }, {"undefined"});  // NOLINT(bugprone-use-after-move)
}

TEST_CASE("each gradient is handed over once it is complete, while the backward pass goes on") {
  const Doubles early = Doubles::full({}, 2), late = Doubles::full({}, 3), unused = Doubles::ones({});
  std::string events;
  Tape tape;
  const Doubles middle = record(early, {early}, [&](const Doubles& dy) { return events += "op ", Gradients{dy}; });
  tape.each_gradient(middle * late * late * early, {unused, early, late},
                     [&](std::size_t i, const Doubles& gradient) { events += join(i, '=', gradient.item(), ' '); });
  CHECK(events == "2=24 op 1=36 0=0 ");
}

}  // namespace test
