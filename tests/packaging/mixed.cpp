// Compiled twice with differing flags, as the functions `plain` and `other` of one program. Whichever copy of our
// inline functions the linker keeps, both must match a wall, and refuse a broken BMP and a NaN.

#include <agd/io/image.hpp>
#include <agd/stereo/matcher.hpp>
#include <agd/stereo/pipeline.hpp>
#include <iostream>

bool plain(const char* weights), other(const char* weights);

bool NAME(const char* weights) {
  using namespace agd;
  const auto wall = Tensor<float>::empty({64, 140, 3});
  std::minstd_rand bits;
  std::generate_n(wall.data(), wall.count(), [&] { return float(bits() % 256) / 255; });
  const auto left = slice(wall, 1, 0, 128), right = slice(wall, 1, 12, 140);
  const stereo::Matcher matcher(weights);
  const auto found = matcher(left, right, {.max = 32, .cross_check = true}).disparity;
  int refused = 0;
  const auto expect_refusal = [&](const auto& action) {
    try {
      action();
    } catch (const Error&) {
      ++refused;
    }
  };
  expect_refusal([] { io::decode_image("BM and no more"); });
  wall(5, 20, 0) = std::bit_cast<float>(0x7fc00000);
  expect_refusal([&] { matcher(left, right, {.max = 32}); });
  std::cout << found(32, 64) << " px, " << found(32, 2) << " px at the edge, and " << refused << " refusals\n";
  return std::abs(found(32, 64) - 12) < 0.5 && !is_finite(found(32, 2)) && refused == 2;
}

#ifdef WITH_MAIN
int main(int /*argc*/, char** argv) { return plain(argv[1]) && other(argv[1]) ? 0 : 1; }
#endif
