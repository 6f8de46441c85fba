#pragma once

#include <functional>

#include "agd/stereo/match.hpp"
#include "agd/stereo/weights.hpp"
#include "commands.hpp"

namespace app {

/// From two images to their disparity, all in the host's memory.
using MatchViews = std::function<agd::Tensor<float>(const agd::Tensor<float>&, const agd::Tensor<float>&)>;

/// Loads the weights onto the chosen device.
inline MatchViews make_matcher(const std::string& weights, const agd::stereo::Range& range, Settings settings) {
  using namespace agd;
  return on_device(settings, [&]<class Device>(Device) {
    using Floats = Tensor<float, Device>;
    const auto from_host = [](auto matcher) -> MatchViews {
      return [matcher](const Tensor<float>& left, const Tensor<float>& right) mutable {
        return matcher(left.to(Device{}), right.to(Device{})).to(Cpu{});
      };
    };
    const auto network = stereo::load_network(find_weights(weights), Device{});
    return settings.bf16 ? from_host(stereo::Matcher<Floats, bf16>(network, range))
                         : from_host(stereo::Matcher<Floats>(network, range));
  });
}

}  // namespace app
