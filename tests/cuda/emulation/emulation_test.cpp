// What only the emulation can see: how often the host launches and waits, and both ways through a convolution.

#include <cuda_runtime.h>

#include "agd/cuda/launch.cuh"
#include "agd/stereo/match.hpp"
#include "agd/stereo/trainer.hpp"
#include "conv_graph.hpp"
#include "cuda/gpu.hpp"

namespace test {
namespace {

__global__ void reverse_block(bool barrier, float* data) {
  __shared__ float staged[8];
  staged[threadIdx.x] = data[threadIdx.x];
  if (barrier) __syncthreads();
  data[threadIdx.x] = staged[7 - threadIdx.x];
}

}  // namespace

TEST_CASE("emulation: a missing barrier changes the result") {
  for (const bool barrier : {false, true}) {
    const OnGpu x = OnGpu::arange(8);
    gpu::launch(reverse_block, 1, 8, barrier, x.data());
    CHECK((x.to_vector() == std::vector<float>{7, 6, 5, 4, 3, 2, 1, 0}) == barrier);
  }
}

TEST_CASE("emulation: once its graph is recorded, training never waits for the step that it has just queued") {
  auto trainer =
      stereo::make_trainer(small_network<OnGpu>(), {{.steps = 4, .batch = 2, .frozen_share = 0}, {16, 16}, 16});
  trainer.step();
  trainer.step();
  const long waits = emulation::counts.waits, replays = emulation::counts.graph_launches;
  const auto first = trainer.start_step(trainer.next_batch()), second = trainer.start_step(trainer.next_batch());
  CHECK(emulation::counts.waits == waits);
  CHECK(emulation::counts.graph_launches == replays + 2);
  CHECK(first().applied);
  const long after_first = emulation::counts.waits;
  CHECK(second().step == 4);
  CHECK(emulation::counts.waits > after_first);
}

TEST_CASE("emulation: Adam's launches do not grow with the parameters") {
  const auto parameters = small_network<OnGpu>().parameters();
  nn::Adam adam(parameters);
  const long before = emulation::counts.launches;
  adam.step(parameters);
  CHECK(emulation::counts.launches - before <= 6);
}

TEST_CASE("emulation: repeated matching replays one graph") {
  stereo::DeviceMatcher matcher(small_network<OnGpu>(), {.max = 16});
  const OnGpu image = OnGpu::ones({4, 4, 3});
  matcher(image, image);
  const emulation::Counts before = emulation::counts;
  for (int i = 0; i < 2; ++i) matcher(image, image);
  CHECK(emulation::counts.graph_launches - before.graph_launches == 2);
  CHECK(emulation::counts.launches - before.launches <= 2 * 10);
}

TEST_CASE("emulation: an epilogue gives the same with and without a fused engine, and in place") {
  Random random(0);
  for (const bool transposed : {false, true}) {
    for (const Index channels : {3, 8}) {
      const auto values = [&](const Shape& shape) { return random.uniform<Floats>(shape, -1, 1); };
      const Floats x = values({2, 3, 4, 3, channels}), w = values({channels, 3, 3, 3, channels});
      const ConvOptions options{.stride = 2, .padding = 1, .transposed = transposed};
      const Doubles sums = conv(fetched(x), fetched(w), options);
      const Floats scale = values({channels}), bias = values({channels}), add = values(sums.shape());
      const Doubles expected = relu(sums * fetched(scale) + fetched(bias) + fetched(add));
      for (const std::string_view way : {"fused", "unfused", "in place"}) {
        const Scoped engines(emulation::has_fused_engines, way != "unfused");
        const long before = emulation::counts.fused_convolutions;
        const OnGpu s = scale.to(Cuda{}), b = bias.to(Cuda{}), a = add.to(Cuda{});
        const OnGpu y = ConvPlan<OnGpu>(x.shape(), w.shape(), options)
                            .forward(x.to(Cuda{}), w.to(Cuda{}), {s.data(), b.data(), a.data(), true},
                                     way == "in place" ? a : a.empty(a.shape()));
        CHECK_MESSAGE(difference(fetched(y), expected) < 1e-6, way);
        CHECK(emulation::counts.fused_convolutions - before == (way == "fused" ? 1 : 0));
      }
    }
  }
}

TEST_CASE("the releases of cuDNN that get 3D convolutions wrong are known") {
  auto volume = gpu::describe_conv(gpu::Pass::forward, {1, 3, 3, 3, 8}, {8, 3, 3, 3, 8}, {1, 1, 1, 1, 8}, {});
  auto image = gpu::describe_conv(gpu::Pass::forward, {1, 1, 3, 3, 8}, {8, 1, 3, 3, 8}, {1, 1, 1, 1, 8}, {});
  CHECK(!may_be_wrong(volume, 91002));
  volume.in_bf16 = image.in_bf16 = true;
  CHECK(may_be_wrong(volume, 91002));
  CHECK(!may_be_wrong(volume, 91900));
  CHECK(!may_be_wrong(image, 91002));
}

}  // namespace test
