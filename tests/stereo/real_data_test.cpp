// Tests on files that the project cannot ship. AGD_DATA names the folder that holds them; without it they skip.

#include "agd/io/image.hpp"
#include "agd/stereo/calibration.hpp"
#include "agd/stereo/data_set.hpp"
#include "agd/stereo/matcher.hpp"
#include "agd/stereo/metrics.hpp"
#include "fixtures.hpp"
#include "other_stb.hpp"

namespace test {

TEST_CASE("real data: PngSuite decodes as it does in stb_image" * doctest::skip(real_data("pngsuite").empty())) {
  int files = 0;
  for (const auto& entry : fs::directory_iterator(real_data("pngsuite"))) {
    if (entry.path().extension() != ".png") continue;
    const Floats image = io::read_image(entry.path());
    const auto expected = Tensor<std::uint16_t>::from(image.shape(), stb_decode_rgb16(io::read_file(entry.path())));
    CHECK_MESSAGE(difference(image, expected.clone<double>() / 65535) < 1e-7, entry.path().string());
    ++files;
  }
  CHECK(files > 100);
}

TEST_CASE("real data: the shipped weights on KITTI 2015" * doctest::skip(real_data("lists/kitti2015.txt").empty())) {
  const auto pairs = stereo::open_data_set(real_data("lists/kitti2015.txt"), stereo::Split::all).pairs;
  for (const auto& [weights, step, most] : {std::tuple{small_weights, 1, 4.1}, {shipped_weights, 8, 3.7}}) {
    const stereo::Matcher matcher(weights);
    std::vector<stereo::Scores> scores;
    for (Index i = 0; i < std::ssize(pairs); i += step) {
      const stereo::Pair pair = stereo::read_pair(pairs[i]);
      const stereo::Estimate estimate = matcher(pair.left, pair.right);
      CHECK(estimate.warnings.empty());
      scores.push_back(stereo::score(estimate.disparity, pair.disparity));
    }
    CHECK(stereo::mean_scores(scores).d1 < most);
  }
}

TEST_CASE("real data: KITTI's calibration" * doctest::skip(real_data("kitti2012/training/calib/000000.txt").empty())) {
  const auto calibration = stereo::read_calibration(real_data("kitti2012/training/calib/000000.txt"));
  CHECK(calibration.baseline == doctest::Approx(379.8145 / 707.0912));
}

}  // namespace test
