#include "agd/stereo/pipeline.hpp"
#include "agd/stereo/matcher.hpp"
#include "agd/stereo/metrics.hpp"
#include "agd/stereo/scenes.hpp"
#include "pairs.hpp"

namespace test {
namespace {

/// Views of a textured wall at one disparity, of which the right one is `drop` rows out of line.
stereo::Pair wall(Index disparity, Index drop = 0) {
  Random random(1);
  const auto layer = [&](Index size) {
    return upsample(random.uniform<Floats>({120 / size, 960 / size, 3}), {120, 960, 3});
  };
  const Floats fine = layer(3), paint = (fine + layer(8)) / 2;
  const auto view = [&](Index top, Index left) { return slice(slice(paint, 0, top, top + 96), 1, left, left + 640); };
  return {view(0, 64), view(drop, 64 + disparity), Floats::full({96, 640}, static_cast<float>(disparity))};
}

float median(const Floats& map) {
  std::vector<float> values = map.to_vector();
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

TEST_CASE("the coarse pass finds a range that holds the scene, and is narrow for a distant one") {
  const stereo::Matcher matcher(small_weights);
  for (const Index disparity : {6, 210}) {
    const stereo::Pair pair = wall(disparity);
    const stereo::Estimate estimate = matcher(pair.left, pair.right);
    CHECK(std::abs(median(estimate.disparity) - disparity) < 0.5);
    CHECK(estimate.range.max <= 64 + 1.5 * disparity);
    CHECK(estimate.warnings.empty());
  }
  CHECK(matcher(wall(40).left, wall(40).right, {2, 36}).range == stereo::Range{2, 50});
}

TEST_CASE("the padding does not pull the right edge towards a disparity of 0") {
  const stereo::Pair pair = wall(3);
  const auto faint = [](const Floats& view) { return 0.8F + 0.1F * slice(view, 1, 0, 632); };
  const Floats found = stereo::Matcher(small_weights)(faint(pair.left), faint(pair.right), {0, 32}).disparity;
  CHECK(std::abs(median(slice(found, 1, 626, 632)) - 3) < 0.75);
}

TEST_CASE("what is wrong with a pair is named") {
  const stereo::Matcher matcher(small_weights);
  const auto warning = [&](const Floats& left, const Floats& right, const stereo::Request& request) {
    const std::vector<std::string> warnings = matcher(left, right, request).warnings;
    CHECK(warnings.size() <= 1);
    return warnings.empty() ? "" : warnings[0];
  };
  const stereo::Pair pair = wall(40);
  CHECK(contains(warning(pair.right, pair.left, {.max = 16}), "swapped"));
  CHECK(warning(pair.right, pair.left, {-48, -32}).empty());
  CHECK(contains(warning(pair.left, pair.left, {.max = 16}), "same picture"));
  CHECK(contains(warning(pair.left, pair.right, {.max = 32}), "nearer"));
  CHECK(contains(warning(pair.left, pair.right, {64, 80}), "farther"));
  CHECK(contains(warning(pair.left, wall(40, 3).right, {.max = 16 * 8}), "3 rows apart"));
  CHECK(contains(warning(pair.left, Random(2).uniform<Floats>({96, 640, 3}), {.max = 16}), "hardly match"));
}

TEST_CASE("the cross check keeps what both views agree on") {
  const Floats left = one_row({1, 1, 1, 3, 1}), right = one_row({1, 1, 5, 1.5, 1});
  CHECK(stereo::cross_checked(left, right, -1).to_vector() == std::vector<float>{INFINITY, 1, 1, INFINITY, 1});

  const stereo::Pair pair = wall(24);
  const auto estimate = stereo::Matcher(small_weights)(
      pair.left, pair.right, {.max = 48, .confidence = true, .right_view = true, .cross_check = true});
  CHECK(std::abs(median(estimate.right_disparity) - 24) < 0.5);
  CHECK(!is_finite(median(slice(estimate.disparity, 1, 0, 20))));
  CHECK(median(slice(estimate.confidence, 1, 0, 20)) == 0);
  CHECK(!is_finite(median(slice(estimate.right_disparity, 1, 620, 640))));
}

TEST_CASE("the confident pixels are the right ones") {
  const stereo::Pair scene = stereo::render_scene(Random(1), 128, 384, 64);
  const auto estimate = stereo::Matcher(small_weights)(scene.left, scene.right, {.max = 64, .confidence = true});
  const float middle = median(estimate.confidence);
  const Floats kept = map([=](float truth, float trust) { return trust >= middle ? truth : INFINITY; }, scene.disparity,
                          estimate.confidence);
  CHECK(stereo::score(estimate.disparity, kept).bad2 < 0.2 * stereo::score(estimate.disparity, scene.disparity).bad2);
}

}  // namespace test
