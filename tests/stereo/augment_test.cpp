#include "agd/stereo/augment.hpp"

#include <set>

#include "pairs.hpp"

namespace test {
namespace {

/// The mean difference between the left view and the right one warped by the truth.
double warp_error(const stereo::Pair& pair) {
  double total = 0, pixels = 0;
  for (const auto [y, x] : indices<2>(pair.disparity.shape())) {
    const float at = static_cast<float>(x) - pair.disparity(y, x);
    if (at < 1) continue;
    const auto column = static_cast<Index>(at);
    const float seen = std::lerp(pair.right(y, column, 0), pair.right(y, column + 1, 0), at - std::floor(at));
    total += std::abs(seen - pair.left(y, x, 0));
    pixels += 1;
  }
  return total / pixels;
}

}  // namespace

TEST_CASE("by default an augmentation is one exact crop, from anywhere in the pair") {
  const auto noise = Random(1).uniform<Floats>({2, 6, 7, 3});
  const stereo::Pair pair{noise.viewed(noise.view()[0]), noise.viewed(noise.view()[1]),
                          reshape(Floats::arange(42), {6, 7})};
  std::set<Index> corners;
  for (int i = 0; i < 60; ++i) {
    const stereo::Pair crop = stereo::augment(pair, {4, 5}, Random(1, i));
    const auto corner = static_cast<Index>(crop.disparity(0, 0));
    const auto cut = [&](const Floats& all) {
      return slice(slice(all, 0, corner / 7, corner / 7 + 4), 1, corner % 7, corner % 7 + 5);
    };
    CHECK(difference(crop.left, cut(pair.left)) + difference(crop.right, cut(pair.right)) +
              difference(crop.disparity, cut(pair.disparity)) ==
          0);
    corners.insert(corner);
  }
  CHECK(corners.size() == 9);

  const stereo::Pair padded = stereo::augment(pair, {8, 8}, Random(1));
  CHECK(padded.disparity(5, 6) == 41);
  CHECK((!is_finite(padded.disparity(6, 0)) && !is_finite(padded.disparity(0, 7))));
  check_error([&] { stereo::augment(pair, {.min_scale = 2}, Random(1)); }, {"scales"});
  check_error([&] { stereo::augment({pair.left, pair.right, {}}, {}, Random(1)); }, {"truth"});
}

TEST_CASE("the truth of a resized crop still warps one view onto the other") {
  const stereo::Pair pair = slanted_pair(40, 120);
  for (int i = 0; i < 10; ++i) {
    const stereo::Pair crop = stereo::augment(pair, {24, 64, 0.7, 1.6, 0.2}, Random(2, i));
    for (const float shift : {-0.2F, 0.2F})
      CHECK(warp_error(crop) < warp_error({crop.left, crop.right, crop.disparity + shift}));
  }
}

TEST_CASE("resized truth keeps its density, and gains no value between two depths") {
  stereo::Pair pair = slanted_pair(100, 100);
  Random random(3);
  for (const auto [y, x] : indices<2>({100, 100}))
    pair.disparity(y, x) = random.chance(0.4) ? stereo::unknown : x % 7 < 3 ? 10 : 40;
  for (const float scale : {0.75F, 1.5F}) {
    std::vector<float> values = stereo::augment(pair, {72, 72, scale, scale}, random).disparity.to_vector();
    const auto holes = static_cast<double>(std::erase(values, stereo::unknown));
    CHECK(std::abs(holes / (72 * 72) - 0.4) < 0.03);
    CHECK(std::set(values.begin(), values.end()) == std::set{10 * scale, 40 * scale});
  }
}

TEST_CASE("each augmentation changes what it should, and nothing else") {
  const Floats image = Random(4).uniform<Floats>({32, 48, 3}, 0.3, 0.7), before = image.clone();
  const stereo::Pair pair{image, image, Floats::ones({32, 48})};
  const auto changes = [&](double stereo::Augmentation::*strength, double value) {
    stereo::Augmentation options{32, 48};
    options.*strength = value;
    std::array<bool, 3> seen{};  // In the left view, in the right, and between them.
    for (int i = 0; i < 12; ++i) {
      const stereo::Pair crop = stereo::augment(pair, options, Random(5, i));
      CHECK(difference(crop.disparity, pair.disparity) == 0);
      seen = {seen[0] || difference(crop.left, image) > 0, seen[1] || difference(crop.right, image) > 0,
              seen[2] || difference(crop.left, crop.right) > 0};
    }
    return seen;
  };
  using Options = stereo::Augmentation;
  CHECK(changes(&Options::color, 0.5) == std::array{true, true, false});
  for (const auto strength : {&Options::view_color, &Options::noise, &Options::blur})
    CHECK(changes(strength, 0.5) == std::array{true, true, true});
  for (const auto strength : {&Options::vertical_offset, &Options::erase_chance})
    CHECK(changes(strength, 1) == std::array{false, true, true});

  const auto full = [&](int i) { return stereo::augment(pair, Options::full(16, 32), Random(6, i)).right; };
  for (int i = 0; i < 12; ++i) CHECK((difference(full(i), full(i)) == 0 && max(abs(full(i) - 0.5F)).item() <= 0.5));
  CHECK(difference(image, before) == 0);
}

TEST_CASE("blur and noise have the deviations asked for") {
  const Floats dot = Floats::zeros({9, 9, 3}), flat = Floats::full({64, 64, 3}, 0.5);
  dot(4, 4, 1) = 1;
  stereo::blur(dot, 1);
  CHECK(sum(dot).item() == doctest::Approx(1));
  CHECK(dot(3, 5, 1) / dot(4, 4, 1) == doctest::Approx(std::exp(-1)));
  stereo::blur(flat, 2);
  CHECK(difference(flat, Floats::full({64, 64, 3}, 0.5)) < 1e-6);
  stereo::augmenting::add_noise(flat, Random(7), 0.1);
  CHECK(std::abs(std::sqrt(mean((flat - 0.5F) * (flat - 0.5F)).item()) - 0.1) < 0.003);
}

}  // namespace test
