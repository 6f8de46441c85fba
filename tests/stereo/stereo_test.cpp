#include "agd/stereo/colorize.hpp"
#include "agd/stereo/distribution_loss.hpp"
#include "agd/stereo/match.hpp"
#include "agd/stereo/metrics.hpp"
#include "agd/stereo/scenes.hpp"
#include "fixtures.hpp"

namespace test {

TEST_CASE("scores count strict outliers among the known pixels") {
  const Floats truth = Floats::from({1, 6}, {10, 10, 10, 100, INFINITY, NAN});
  const stereo::Scores scores = stereo::score(Floats::from({1, 6}, {11, 7, 14, 104, 0, 0}), truth);
  CHECK(Values{scores.epe, scores.d1, scores.bad1, scores.bad2, scores.bad3} == Values{3, 25, 75, 75, 50});
  check_error([] { stereo::score(Floats::ones({1, 1}), Floats::full({1, 1}, INFINITY)); }, {"no pixel"});
  check_error([] { stereo::score(Floats::full({1, 1}, NAN), Floats::ones({1, 1})); }, {"no value"});
}

TEST_CASE("pictures show far as blue, near as red and unknown as black") {
  const Floats picture = stereo::colorize(Floats::from({1, 3}, {5, 50, NAN}));
  CHECK(picture(0, 0, 2) > picture(0, 0, 0));
  CHECK(picture(0, 1, 0) > picture(0, 1, 2));
  CHECK(sum(slice(picture, 1, 2, 3)).item() == 0);
}

TEST_CASE("a generated scene's right view is the left one moved by exactly the truth") {
  std::array<double, 3> mismatch{};  // Of horizontal differences, which exposure does not spoil; 0.5 px apart.
  for (int index = 0; index < 12; ++index) {
    const stereo::Pair scene = stereo::render_scene(Random(1, index), 32, 128, 32);
    for (const auto [y, x, trial] : indices<3>({32, 90, 3})) {
      const double at = static_cast<double>(x + 36) - scene.disparity(y, x + 36) + 0.5 * static_cast<double>(trial - 1);
      const auto column = static_cast<Index>(std::clamp(at, 0.0, 125.0));
      const auto slope = [y = y](const Floats& view, Index i) { return view(y, i + 1, 1) - view(y, i, 1); };
      const double seen = std::lerp(slope(scene.right, column), slope(scene.right, column + 1), at - std::floor(at));
      mismatch[trial] += std::min(0.05, std::abs(seen - slope(scene.left, x + 36)));
    }
  }
  CHECK(mismatch[1] < 0.95 * std::min(mismatch[0], mismatch[2]));
  CHECK(mismatch[0] == doctest::Approx(mismatch[2]).epsilon(0.05));
}

TEST_CASE("the tiles' lists leave out no surface that a ray meets") {
  for (int index = 0; index < 20; ++index) {
    const scene::Stage stage(Random(2, index), 40, 70, 32);
    const Floats truth = stereo::render_scene(Random(2, index), 40, 70, 32).disparity;
    const scene::Lens& lens = stage.cameras[0].lens;
    Index wrong = 0;
    for (const auto [y, x] : indices<2>(truth.shape())) {
      scene::Hit<float> hit;
      for (const auto& placed : stage.surfaces) hit.consider(placed.surface, 0, lens.ray(float(x), float(y)));
      wrong += std::abs(truth(y, x) * hit.true_depth() / lens.focal - 1) < 1e-4 ? 0 : 1;
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("a window shows what lies behind it, but the truth is at its glass") {
  const auto sheet = [](float depth, scene::Outline::Kind kind) {
    return scene::Surface{scene::Surface::sheet, {0, 0, depth}, {}, {kind, 0.5F, 0.8F}, {}, {}, 1, {}};
  };
  for (const auto& [x, seen] : {std::pair{0.F, 5.F}, {0.45F, 2.F}}) {  // Through the middle, and at the frame.
    const scene::Ray<float> ray{{}, {x, 0, 1}};
    scene::Hit<float> hit;
    hit.consider(sheet(5, scene::Outline::whole), 0, ray);
    hit.consider(sheet(2, scene::Outline::windows), 1, ray);
    CHECK(hit.depth == seen);
    CHECK(hit.true_depth() == 2);
  }
}

TEST_CASE("vectors of pixels render what one pixel at a time does, at any width") {
  for (const Index width : {1, 7, 45}) {
    const std::vector sources{Random(3, width), Random(4, width), Random(5, width)};
    const auto with = [&](cpu::Kernels kernels) {
      cpu::select_kernels(kernels);
      return stereo::render_scenes(sources, 20, width, 16);
    };
    const auto expected = with(cpu::Kernels::plain), narrow = with(cpu::Kernels::portable),
               wide = with(cpu::best_kernels());
    CHECK(mean(abs(narrow.right - expected.right)).item() < 1e-4);
    CHECK(mean(abs(narrow.disparity - expected.disparity)).item() < 1e-4);
    CHECK(wide.right.to_vector() == narrow.right.to_vector());
  }
}

TEST_CASE("a generated scene depends only on its seed") {
  const auto on = [](int count, int seed) {
    const Threads threads(count);
    return stereo::render_scene(Random(seed), 16, 32, 16).right.to_vector();
  };
  CHECK(on(1, 1) == on(3, 1));
  CHECK(on(1, 1) != on(1, 2));
}

TEST_CASE("any size and range can be matched") {
  const stereo::Network network = tiny_network();
  for (const Shape& size : {Shape{1, 1, 3}, Shape{17, 5, 3}, Shape{3, 70, 3}}) {
    for (const stereo::Range range : {stereo::Range{0, 1}, stereo::Range{-20, 12}, stereo::Range{100, 196}}) {
      const auto image = Random(1).uniform<Floats>(size);
      const Floats disparity = stereo::match(network, image, image, range);
      CHECK(disparity.shape() == size.axes(0, 2));
      CHECK(min(disparity).item() >= range.min);
      CHECK(max(disparity).item() < range.min + round_up(range.max - range.min, 16));
    }
  }
  check_error([&] { stereo::match(network, Floats::ones({2, 3, 3}), Floats::ones({2, 4, 3})); }, {"3x2", "4x2"});
  check_error([&] { stereo::match(network, Floats::ones({2, 3, 3}), Floats::ones({2, 3, 3}), {5, 5}); }, {"minimum"});
}

TEST_CASE("the shipped weights find a known shift, in any range that holds it") {
  const stereo::Network network = stereo::load_network(shipped_weights);
  const Floats wall = upsample(Random(1).uniform<Floats>({16, 80, 3}), {48, 240, 3});
  for (const auto& [shift, range] : {std::pair{13, stereo::Range{0, 48}}, {40, {32, 64}}, {-9, {-16, 16}}}) {
    const Floats disparity =
        stereo::match(network, slice(wall, 1, 20, 180), slice(wall, 1, 20 + shift, 180 + shift), range);
    CHECK(mean(abs(slice(disparity, 1, 48, 144) - static_cast<float>(shift))).item() < 1);
  }
}

TEST_CASE("bf16 gives nearly the same disparity") {
  const stereo::Network network = stereo::load_network(shipped_weights);
  const stereo::Pair scene = stereo::render_scene(Random(2), 64, 192, 48);
  const Floats single = stereo::match(network, scene.left, scene.right, {.max = 48});
  const float change = mean(abs(stereo::match<bf16>(network, scene.left, scene.right, {.max = 48}) - single)).item();
  CHECK((change > 0 && change < 0.1));
}

TEST_CASE("the distribution loss is the cross-entropy against the known truth") {
  const Doubles truth = Doubles::full({1, 16, 16}, 9.5),
                scores = Random(1).normal<Doubles>({1, 4, 1, 1}) + Doubles::zeros({4, 4});
  truth(0, 0, 0) = NAN;
  const Doubles log_p = log_softmax(upsample(reshape(mean(scores, {2, 3}), {4}), {16}));
  CHECK(stereo::distribution_loss<Doubles>({{{}, scores}}, truth, 16).item() ==
        doctest::Approx(-(log_p(8) + 3 * log_p(9) + 3 * log_p(10) + log_p(11)) / 8));
  const Doubles log_q = log_softmax(reshape(mean(scores, {2, 3}), {4}));  // Of 0, 4, 8 and 12 px.
  CHECK(stereo::distribution_loss<Doubles>({{{}, scores}}, truth, 16, agdnet::small).item() ==
        doctest::Approx(-(5 * log_q(2) + 3 * log_q(3)) / 8));
  CHECK(gradient_error([&] { return stereo::distribution_loss<Doubles>({{{}, scores}}, truth, 16); }, {scores}) < 1e-6);
}

TEST_CASE("a second call at one size takes no more memory from the system") {
  const stereo::Network network = tiny_network();
  const Floats image = Floats::ones({40, 90, 3});
  stereo::match(network, image, image);
  const Allocator::Usage before = allocator().usage();
  stereo::match(network, image, image);
  CHECK(allocator().usage().requests == before.requests);
  CHECK(allocator().usage().live == before.live);
}

TEST_CASE("10, 12 and 14 bits in 16, and floats up to 255, match as the usual range does, in a dim scene too") {
  const stereo::Network network = tiny_network();
  for (const double brightest : {1.0, 0.4, 0.1}) {
    const auto view = [&](int seed) { return Random(seed).uniform<Floats>({16, 32, 3}, 0, brightest); };
    const Floats left = view(1), right = view(2), usual = stereo::match(network, left, right);
    for (const float unused : {64.F, 16.F, 4.F, 1.F / 256})
      CHECK(difference(stereo::match(network, left / unused, right / unused), usual) == 0);
  }
}

}  // namespace test
