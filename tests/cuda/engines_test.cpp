// Asks the real cuDNN, which needs no GPU for this, whether it has an engine for each of AGDNet's convolutions.

#include "conv_graph.hpp"
#include "gpu.hpp"

namespace test {
namespace {

std::string described_gpu(int architecture, int processors, int shared_kb) {
  const nlohmann::json properties{{"deviceVer", architecture},
                                  {"multiProcessorCount", processors},
                                  {"warpSize", 32},
                                  {"maxSharedMemoryPerBlock", 48 << 10},
                                  {"maxSharedMemoryPerBlockOptin", shared_kb << 10},
                                  {"reservedSharedMemoryPerBlock", 1024},
                                  {"maxRegistersPerSM", 65536},
                                  {"regsPerBlock", 65536},
                                  {"maxCtasPerSM", 32},
                                  {"maxThreadsPerBlock", 1024},
                                  {"maxThreadsPerSM", 2048},
                                  {"maxBlockSize", {1024, 1024, 64}},
                                  {"maxGridSize", {2147483647, 65535, 65535}},
                                  {"totalGlobalMem", Index{80} << 30},
                                  {"l2CacheSize", 40 << 20},
                                  {"smClockRateKHz", 1'700'000},
                                  {"memClockRateKHz", 2'000'000},
                                  {"supportCoopLaunch", 1},
                                  {"pciDeviceId", 0},
                                  {"cudaDeviceId", 0},
                                  {"isTccDriver", 0},
                                  {"driverVer", 13000},
                                  {"deviceName", "described"}};
  return properties.dump();
}

struct Layer {
  Index depth, shrink, in, out, kernel = 3, stride = 1, dilation = 1;

  gpu::ConvGraph graph(gpu::Pass pass) const {
    const Shape x{1, depth, 384 / shrink, 1248 / shrink, in};
    const ConvAxis axis{stride, dilation * (kernel / 2), dilation};
    return gpu::describe_conv(pass, x, {out, depth > 1 ? kernel : 1, kernel, kernel, in},
                              {1, divide_up(depth, stride), x[2] / stride, x[3] / stride, out},
                              {depth > 1 ? axis : ConvAxis{}, axis, axis});
  }
};

}  // namespace

TEST_CASE("engines: cuDNN has a deterministic one for each pass of each kind of layer") {
  const std::vector<Layer> layers{
      {1, 1, 3, 32, 3, 2}, {1, 2, 32, 32},  {1, 2, 32, 4, 1},   {1, 2, 32, 64, 1, 2}, {1, 4, 128, 128, 3, 1, 2},
      {1, 4, 128, 12, 1},  {48, 4, 32, 32}, {48, 4, 32, 32, 1}, {48, 4, 32, 1},       {48, 4, 32, 64, 3, 2}};
  for (const std::string& device : {described_gpu(800, 108, 163), described_gpu(900, 132, 227)}) {
    for (const Layer& layer : layers) {
      for (const gpu::Pass pass : {gpu::Pass::forward, gpu::Pass::data_gradient, gpu::Pass::weight_gradient}) {
        for (const bool in_bf16 : {false, true}) {
          gpu::ConvGraph graph = layer.graph(pass);
          graph.in_bf16 = in_bf16;
          for (const bool fused : {false, pass == gpu::Pass::forward}) {
            graph.add = graph.bias = graph.relu = fused;
            const gpu::Engine engine = gpu::find_engine(graph, device);
            CHECK_MESSAGE(!engine.name.empty(), layer.in, " to ", layer.out, ", pass ", int(pass), ": ",
                          engine.refusal);
          }
        }
      }
    }
  }
}

}  // namespace test
