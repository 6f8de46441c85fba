// Tests on files that the project cannot ship. AGD_DATA names the folder that holds them; without it they skip.

#include <fstream>

#include "agd/io/image.hpp"
#include "agd/stereo/disparity_file.hpp"
#include "agd/stereo/match.hpp"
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
  const stereo::Network network = stereo::load_network(shipped_weights);
  const fs::path folder = real_data("lists");
  std::ifstream list(folder / "kitti2015.txt");
  double d1 = 0, epe = 0, pairs = 0;
  for (std::string left, right, truth; list >> left >> right >> truth; ++pairs) {
    const Floats disparity = stereo::match(network, io::read_image(folder / left), io::read_image(folder / right));
    const stereo::Scores scores = stereo::score(disparity, stereo::read_disparity(folder / truth));
    d1 += scores.d1;
    epe += scores.epe;
  }
  MESSAGE(pairs, " pairs: D1 ", d1 / pairs, "%, mean error ", epe / pairs, " px");
  CHECK(d1 / pairs < 15);
}

}  // namespace test
