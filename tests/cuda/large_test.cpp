// Too large for the emulation: it needs 10 GB on a GPU.

#include "gpu.hpp"

namespace test {

TEST_CASE("cuda: a large volume passes 2^31 elements") {
  using Narrow = Tensor<bf16, Cuda>;
  const Shape features{1, 1024, 2048, 8};
  const Index levels = 136, matched = levels * features[2] - levels * (levels - 1) / 2;
  const Narrow volume = relu(cost_volume(Stereo{Narrow::ones(features), Narrow::zeros(features)}, {levels, 8}));
  REQUIRE(volume.count() > Index{1} << 31);
  CHECK(reduce(Add{}, {}, Identity{}, volume).item() == doctest::Approx(double(matched * 1024 * 8)).epsilon(1e-4));
}

}  // namespace test
