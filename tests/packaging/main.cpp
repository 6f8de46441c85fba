// A user's program: it matches a pair, and prints the disparity of its middle.

#include <agd/io/image.hpp>
#include <agd/stereo/matcher.hpp>
#include <iostream>

int main() {
  const agd::stereo::Matcher matcher(WEIGHTS "/agdnet-small.safetensors");
  const auto left = agd::io::read_image("left.png"), right = agd::io::read_image("right.png");
  const auto disparity = matcher(left, right).disparity;
  std::cout << disparity(left.size(0) / 2, left.size(1) / 2) << '\n';
}
