#pragma once

#include "agd/io/resize.hpp"
#include "agd/models/cats.hpp"
#include "agd/nn/replayed.hpp"
#include "agd/semantic/keypoints.hpp"

namespace agd::semantic {

/// Matches one pair after another, which on a GPU replays a graph.
template <class Device = Cpu>
class Matcher {
  using Floats = Tensor<float, Device>;

 public:
  explicit Matcher(const cats::Network<Floats>& network, bool in_bf16 = false)
      : infer_([=](const std::vector<Floats>& images) {
          const Floats target = imagenet::normalize(images[0]), source = imagenet::normalize(images[1]);
          return in_bf16 ? network.template flow<bf16>(target, source) : network(target, source);
        }) {}

  /// From RGB images of any sizes, [H, W, 3] from 0 to 1, to the flow, [2, grid, grid]. `carry` follows it.
  Tensor<float> flow(const Tensor<float>& source, const Tensor<float>& target) {
    const NoTape no_tape;
    const auto framed = [](const Tensor<float>& image) {
      return reshape(io::resize_antialiased(image, frame_side, frame_side), {1, frame_side, frame_side, 3})
          .to(Device{});
    };
    const Tensor<float> one = infer_({framed(target), framed(source)}).to(Cpu{});
    return reshape(one, one.shape().axes(1, 4));
  }

 private:
  nn::Replayed<Floats> infer_;
};

}  // namespace agd::semantic
