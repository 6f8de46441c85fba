// Each benchmark's scores, against values worked out on paper. The images of a set differ in their pixels with truth.

#include "agd/stereo/protocols.hpp"

#include <map>

#include "agd/stereo/error_map.hpp"
#include "pairs.hpp"

namespace test {
namespace {

using stereo::Benchmark;
using stereo::unknown;

struct Scoring {
  Folder folder;
  stereo::ScoreTable table;

  std::string map_file(const std::string& name, const Floats& map) const {
    put_map(folder / name, map);
    return folder / name;
  }

  std::string mask_file(const std::string& name, const std::vector<float>& levels) const {
    put(folder / name, io::encode_picture(reshape(one_row(levels), {1, -1, 1}) / 255.F));
    return folder / name;
  }

  stereo::PairFiles files_for(Benchmark benchmark, const Floats& truth, const std::string& scene = "scene") const {
    return {scene, folder / ("trainingQ/" + scene + "/im0.png"), "",
            map_file("trainingQ/" + scene + "/truth.pfm", truth), benchmark};
  }

  void add(const stereo::PairFiles& files, const Floats& estimate) {
    stereo::add_official_scores(table, files, stereo::Truth(files), estimate);
  }

  void check_row(const std::string& name, Index images, const std::map<std::string, double>& expected) const {
    const auto row = std::ranges::find(table.rows, name, &stereo::ScoreTable::Row::name);
    REQUIRE(row != table.rows.end());
    CHECK(row->images == images);
    for (const auto& value : expected) {
      INFO(name, " ", value.first);
      const auto cell = std::ranges::find(row->cells, value.first, &stereo::ScoreTable::Cell::name);
      REQUIRE(cell != row->cells.end());
      CHECK(cell->value() == doctest::Approx(value.second));
    }
  }
};

}  // namespace

TEST_CASE("holes take the farther neighbour, and borders the nearest value") {
  const Floats holed = Floats::from({2, 6}, {NAN, NAN, NAN, NAN, NAN, NAN, unknown, 9, NAN, unknown, 4, NAN});
  CHECK(stereo::fill_holes(holed).to_vector() == std::vector<float>{9, 9, 4, 4, 4, 4, 9, 9, 4, 4, 4, 4});
}

TEST_CASE_FIXTURE(Scoring, "KITTI 2015 pools the pixels of all images") {
  // Errors 3, 4, 4, 10 and 0. The first is not above 3, and the third not above 5%.
  auto first = files_for(Benchmark::kitti2015, one_row({10, 10, 100, 10, 10, unknown}));
  first.visible_truth = map_file("noc.pfm", one_row({10, 10, 100, unknown, 10, unknown}));
  first.mask = mask_file("objects.png", {0, 0, 1, 2, 0, 0});
  add(first, one_row({13, 14, 104, 20, 10, 50}));
  // The hole is filled with 20, which is an outlier. This pair has no truth for occluded pixels, and no foreground.
  auto second = files_for(Benchmark::kitti2015, one_row({unknown, 30, unknown}));
  second.visible_truth = second.truth;
  second.mask = mask_file("objects.png", {0, 0, 0});
  add(second, one_row({30, unknown, 20}));
  check_row("all", 1, {{"d1_bg", 100.0 / 3}, {"d1_fg", 50}, {"d1_all", 40}});
  check_row("noc", 2, {{"d1_bg", 50}, {"d1_fg", 0}, {"d1_all", 40}});
}

TEST_CASE_FIXTURE(Scoring, "KITTI 2012 averages images, without the 5% rule") {
  add(files_for(Benchmark::kitti2012, one_row({100, 100, 100, 100})), one_row({102, 103, 104, 105}));
  add(files_for(Benchmark::kitti2012, one_row({10, unknown})), one_row({16, 0}));
  check_row("all", 2, {{"bad2", 87.5}, {"bad3", 75}, {"bad4", 62.5}, {"bad5", 50}, {"epe", 4.75}});
}

TEST_CASE_FIXTURE(Scoring, "Middlebury clips, counts holes as bad, and weighs some scenes by half") {
  auto first = files_for(Benchmark::middlebury, one_row({10, 10, 10, 10, unknown}), "Teddy");
  first.mask = mask_file("mask.png", {255, 255, 128, 255, 0});
  put(folder / "trainingQ/Teddy/calib.txt", "width=5\r\nndisp=13\r\nisint=0\r\n");
  add(first, one_row({11, 99, -5, unknown, 0}));  // Errors 1, 3 and 10, and a hole.
  add(files_for(Benchmark::middlebury, one_row({5}), "Shelves"), one_row({5.25}));
  check_row("noc", 1, {{"bad0.5", 100}, {"bad1", 200.0 / 3}, {"bad4", 100.0 / 3}, {"epe", 2}, {"rms", std::sqrt(5)}});
  check_row("all", 2, {{"bad2", 75 / 1.5}, {"missing", 25 / 1.5}, {"epe", (14.0 / 3 + 0.125) / 1.5}});
}

TEST_CASE_FIXTURE(Scoring, "Middlebury scores at full size where that truth is there") {
  auto files = files_for(Benchmark::middlebury, one_row({2, 2, 3}));
  files.edition = "Q";
  CHECK(stereo::protocol_name(files) == "middlebury-Q");
  map_file("trainingF/scene/disp0GT.pfm", Floats::full({5, 13}, 8));
  put(folder / "trainingF/scene/calib.txt", "isint=1\n");
  CHECK(stereo::protocol_name(files) == "middlebury");
  add(files, one_row({2.1, 1.9, 2.7}));  // Eight columns of 8 and five of 11.
  check_row("all", 1, {{"bad2", 500.0 / 13}, {"bad4", 0}, {"epe", 15.0 / 13}});
}

TEST_CASE_FIXTURE(Scoring, "ETH3D leaves out what is not plausible, and gives quantiles") {
  add(files_for(Benchmark::eth3d, Floats::ones({1, 6})), one_row({1, 2, 4, 6, 7, NAN}));  // Errors 0, 1, 3 and 5.
  add(files_for(Benchmark::eth3d, one_row({1, unknown})), one_row({2, 2}));
  check_row("all", 2,
            {{"coverage", 250.0 / 3},
             {"bad0.5", 87.5},
             {"bad1", 25},
             {"bad4", 12.5},
             {"epe", 1.625},
             {"rms", (std::sqrt(8.75) + 1) / 2},
             {"q50", 2},
             {"q90", 3}});
}

TEST_CASE_FIXTURE(Scoring, "GwcNet scores the bottom 512 rows within its range, and skips images beyond it") {
  const Floats tall = Floats::full({540, 1}, 10), estimate = tall + 1.5F;
  estimate(27, 0) = 500;
  add(files_for(Benchmark::scene_flow, tall), estimate);
  add(files_for(Benchmark::scene_flow, one_row({0, 192, 20, 100})), one_row({50, 50, 24, 104}));
  const Floats near = Floats::full({1, 11}, 200);
  near(0, 0) = 5;
  add(files_for(Benchmark::scene_flow, near), Floats::zeros({1, 11}));
  check_row("all", 2, {{"epe", 2.75}, {"d1", 25}, {"bad1", 100}, {"bad3", 50}});
  check_row("skipped", 1, {});
}

TEST_CASE("the error map has KITTI's colours") {
  const auto color = [](float truth, float error, float visible) {
    const Floats map = Floats::full({3, 4}, unknown);
    map(1, 1) = truth;
    const Floats picture = stereo::error_map(Floats::full({3, 4}, truth + error), map, Floats::full({3, 4}, visible));
    CHECK(picture(1, 3, 2) == 0);
    return std::array{std::lround(255 * picture(0, 2, 0)), std::lround(255 * picture(2, 0, 2))};
  };
  CHECK(color(10, 0, 1) == std::array{49L, 149L});
  CHECK(color(10, 3, 1) == std::array{254L, 144L});
  CHECK(color(100, 4, 1) == std::array{224L, 248L});
  CHECK(color(10, 99, unknown) == std::array{82L, 19L});
}

}  // namespace test
