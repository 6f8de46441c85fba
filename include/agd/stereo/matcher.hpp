#pragma once

// From a rectified pair to disparity. This is the header to start with.

#include "agd/stereo/engine.hpp"
#if !defined(AGD_PRECOMPILED) || defined(AGD_CUDA)
#include "agd/stereo/network_engine.hpp"
#endif

namespace agd::stereo {

/// Finds the left view's disparity: its pixel (x, y) is the right view's (x − d, y). A coarse pass chooses the range,
/// and says what is wrong with a pair. Any number of threads may use one matcher at once, and copies share the weights.
class Matcher {
 public:
  /// From a weights file or a checkpoint, ours or PyTorch's. `bf16{}` halves the memory, and `Cuda{}` uses the GPU.
  template <class Stored = float, class Device = Cpu>
  explicit Matcher(const std::filesystem::path& weights, Stored /*activations*/ = {}, Device /*device*/ = {})
      : engine_(load_engine<Stored, Device>(weights)) {}

  /// On a network in memory, whose weights it shares.
  template <class Device, class Stored = float>
  explicit Matcher(const agdnet::Network<Tensor<float, Device>>& network, Stored /*activations*/ = {})
      : engine_(make_engine<Stored>(network)) {}

  /// The views and the results are in the host's memory, whatever the device.
  Estimate operator()(const Image& left, const Image& right, const Request& request = {}) const {
    return engine_->match(left, right, request);
  }

  /// The same, and writes the disparity into the caller's memory, which a failed or cancelled match leaves alone.
  Estimate match_into(const Map& disparity, const Image& left, const Image& right, const Request& request = {}) const {
    disparity.require_size(left.width(), left.height());
    Estimate estimate = (*this)(left, right, request);
    disparity.assign(estimate.disparity);
    return estimate;
  }

  /// The most bytes that one match on the CPU takes, beside the weights. If the request leaves `min` or `max` to the
  /// coarse pass, it is the most for any scene. A match that needs more than the process may have fails before it
  /// starts.
  Index memory_needed(Index width, Index height, const Request& request = {}) const {
    return engine_->memory_needed(width, height, request);
  }

 private:
  std::shared_ptr<const Engine> engine_;
};

}  // namespace agd::stereo
