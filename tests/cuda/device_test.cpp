#include <cuda_runtime.h>

#include "gpu.hpp"

namespace test {

TEST_CASE("cuda: copies of any size arrive, though the source changes at once") {
  for (const Index count : {0, 1, 512, 513, 2'500'000}) {
    const Floats source = Floats::arange(count);
    const OnGpu first = source.to(Cuda{});
    source.assign(Floats::full({}, -1));
    const OnGpu second = source.to(Cuda{});
    CHECK(first.to_vector() == Floats::arange(count).to_vector());
    CHECK(second.to_vector() == source.to_vector());
  }
}

TEST_CASE("cuda: a later read gives the value at the time of asking") {
  const OnGpu x = OnGpu::full({}, 1);
  std::vector<std::function<float()>> reads;
  for (int i = 0; i < 3; ++i) {
    reads.push_back(x.item_later());
    x.assign(2 * x);
  }
  CHECK(reads[2]() == 4);
  CHECK(reads[0]() == 1);
}

TEST_CASE("cuda: the caller's own stream and memory") {
  static cudaStream_t own = nullptr;
  static void* memory = nullptr;
  REQUIRE(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking) == cudaSuccess);
  REQUIRE(cudaMalloc(&memory, 3 * sizeof(float)) == cudaSuccess);
  cudaStream_t before = Cuda::stream();
  const OnGpu earlier = OnGpu::from({3}, {1, 2, 3});
  Cuda::set_stream(own);
  OnGpu::borrow({static_cast<float*>(memory), {3}}).assign(earlier * earlier);
  std::vector<float> values(3);
  CHECK(cudaMemcpyAsync(values.data(), memory, 3 * sizeof(float), cudaMemcpyDeviceToHost, own) == cudaSuccess);
  CHECK(cudaStreamSynchronize(own) == cudaSuccess);
  CHECK(values == std::vector<float>{1, 4, 9});
  Cuda::set_stream(before);
}

TEST_CASE("cuda: errors name their cause, and work goes on after them") {
  const Index live = Cuda::usage().live;
  check_error([] { OnGpu::empty({Index{1} << 40}); }, {"out of GPU memory", "4194304 MB"});
  check_error([] { Cuda::select(7); }, {"GPU 7"});
  check_error([] { Cuda::capture([] { OnGpu::ones({}).item(); }); }, {"graph"});
  CHECK(sum(OnGpu::ones({5})).item() == 5);
  CHECK(Cuda::usage().live == live);
}

TEST_CASE("cuda: Adam takes parameters of any size and stride") {
  const auto trained = [](auto zero) {
    using Tensor = decltype(zero);
    std::vector<Tensor> weights;
    for (const Index count : {1, 0, 1024, 2500, 0, 6}) weights.push_back(Tensor::arange(count) / 100);
    weights.back() = slice(weights.back(), 0, 0, 6, 2);
    nn::Adam adam(weights, {.rate = 0.1});
    for (int step = 0; step < 3; ++step) {
      std::vector<Tensor> gradients;
      gradients.reserve(weights.size());
      for (const Tensor& weight : weights) gradients.push_back(weight + 1);
      adam.step(gradients);
    }
    return fetched(concat(weights, 0));
  };
  CHECK(difference(trained(OnGpu()), trained(Doubles())) < 1e-6);
}

}  // namespace test
