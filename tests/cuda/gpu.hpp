#pragma once

#include "agd/cuda.hpp"
#include "agd/stereo/weights.hpp"
#include "support.hpp"

namespace test {

using OnGpu = Tensor<float, Cuda>;

/// The values of any tensor, as doubles on the host.
template <class T, class Device>
Doubles fetched(const Tensor<T, Device>& x) {
  return x.to(Cpu{}).template clone<double>();
}

/// Like `difference`, but relative in the L2 norm. In bf16, a single ReLU may well open on one device only.
inline double distance(const Doubles& got, const Doubles& expected) {
  return std::sqrt(sum(map(Square{}, got - expected)).item() / (sum(map(Square{}, expected)).item() + 1e-6));
}

/// A few channels of everything, with no weight or statistic trivial.
template <class Tensor>
agdnet::Network<Tensor> small_network(Index guide_width = 0) {
  agdnet::Network<Tensor> network({.widths = {8, 4, 8, 4},
                                   .depths = {1, 1, 1, 1},
                                   .heads = 2,
                                   .groups = 4,
                                   .concat_channels = 2,
                                   .volume_width = 2,
                                   .hourglasses = 1,
                                   .guide_width = guide_width});
  Random random(7);
  for (const auto& [name, tensor, trained] : network.state()) {
    const bool positive = tensor.rank() == 1 && !name.ends_with("bias") && !name.ends_with("mean");
    const double bound = tensor.rank() == 1 ? 0.2 : std::sqrt(3.0 * tensor.size(0) / tensor.count());
    const Floats values = random.uniform<Floats>(tensor.shape(), positive ? 0.5 : -bound, positive ? 1 : bound);
    tensor.assign(values.to(tensor.device));
  }
  return network;
}

}  // namespace test
