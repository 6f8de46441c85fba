#pragma once

#include <functional>
#include <string>

#include "agd/agd.hpp"
#ifdef AGD_CUDA
#include "agd/cuda.hpp"
#endif

namespace bench {

using namespace agd;
using Floats = Tensor<float>;

inline bool on_gpu = false;

/// Calls `run` with the tag of the chosen device.
template <class Run>
auto on_device(const Run& run) {
#ifdef AGD_CUDA
  if (on_gpu) return run(Cuda{});
#endif
  return run(Cpu{});
}

/// What one run has to do. A case is measured against the machine's arithmetic if it has flops, else against memory.
struct Work {
  double flops = 0, bytes = 0;
};

/// Does one run, and returns the seconds that count.
using Run = std::function<double()>;

/// Registers a case. `prepare` is called only if the case is selected.
void add_case(const std::string& name, Work work, std::function<Run()> prepare);

double seconds_of(const std::function<void()>& action);
Floats some_values(const Shape& shape);

template <class T, class Device>
Tensor<T, Device> some_values(const Shape& shape) {
  return some_values(shape).to(Device{}).template as<T>();
}

template <class T>
constexpr const char* precision_name = std::is_same_v<T, bf16> ? "bf16" : "fp32";

enum class Pass { forward, data_gradient, weight_gradient };

/// A convolution that keeps the size, apart from its stride. A depth of 1 makes it 2D.
struct ConvShape {
  Index batch, depth, height, width, in, out, kernel = 3, stride = 1, dilation = 1;

  Shape spatial() const { return depth == 1 ? Shape{height, width} : Shape{depth, height, width}; }
  Index padding() const { return dilation * (kernel / 2); }
  Index reduced(Index size) const { return (size + 2 * padding() - dilation * (kernel - 1) - 1) / stride + 1; }
};

void add_conv(const ConvShape& shape);
void add_network_convs(Index height, Index width, Index range);
void add_other_layers(Index height, Index width, Index range);
/// Throws if oneDNN has no such convolution for this CPU.
Run prepare_onednn(const ConvShape& shape, Pass pass, bool in_bf16);

}  // namespace bench
