#pragma once

// How much memory a match takes on the CPU: the arrays that are alive at the fullest moment of each stage.

#include <algorithm>

#include "agd/models/agdnet.hpp"
#include "agd/stereo/coarse_pass.hpp"
#include "agd/stereo/plan.hpp"

namespace agd::stereo {

/// For one run of the network, whose activations have `stored` bytes each.
inline double pass_bytes(const agdnet::Config& c, double stored, Index width, Index height, const Range& range) {
  const auto padded = [](Index extent) {
    return static_cast<double>(round_up(extent, agdnet::Network<Tensor<float>>::multiple));
  };
  const double pixels = padded(height) * padded(width - std::min<Index>(range.min, 0));
  const double cells = pixels * padded(range.max - range.min) / 64;
  const double costs = c.cost_channels(), described = c.matching_channels();

  const double images = pixels * 36, filters = 28e3 * std::pow(c.volume_width, 2);  // The latter as Winograd has them.
  const double stem = pixels * 2 * c.widths[0] * (c.sca || c.mca ? 5 : 2), features = pixels / 4 * stored * described;
  const double channels = c.volume_width, passed_on = c.lean ? costs : channels;
  const double aggregation =
      cells * stored * (c.lean ? costs + 0.65 * channels : std::max(costs, 2 * channels) + channels);
  const double readout = cells * (16 + stored * passed_on) + pixels * (c.guide_width > 0 ? 150 : 24);
  // The images' stages leave gaps that are too small for a volume.
  return images + filters + std::max(std::max(stem, features) + aggregation, readout);
}

/// For a whole match, with the views as floats, their mirror images, the results, and each thread's scratch.
inline Index match_bytes(const agdnet::Config& config, double stored, const Plan& plan) {
  const auto pass = [&](Index factor, const Range& range) {
    return pass_bytes(config, stored, divide_up(plan.width, factor), divide_up(plan.height, factor), range);
  };
  const CoarsePass coarse(plan.width, plan.height);
  const double passes = std::max(pass(plan.reduction, plan.reduced_range()), pass(coarse.factor, coarse.range));
  return static_cast<Index>(passes) + plan.width * plan.height * 64 + threads() * (Index{4} << 20);
}

/// The most that a match takes, whichever range the coarse pass chooses.
inline Index most_match_bytes(const agdnet::Config& config, double stored, Index width, Index height,
                              const Request& request) {
  const auto bytes = [&](const Range& range) {
    return match_bytes(config, stored, Plan::of(width, height, range, request));
  };
  Index most = bytes(request.range());
  if (!CoarsePass::wanted(width, height, request)) return most;
  // A wider range may shrink the views and so take less, which is why all are tried.
  const CoarsePass coarse(width, height);
  for (Index far = 0; far >= coarse.range.min * coarse.factor; far -= 12) {
    for (Index near = 0; near < coarse.range.max * coarse.factor + 24; near += 24)
      most = std::max(most, bytes(coarse.holding(far, near, request)));
  }
  return most;
}

}  // namespace agd::stereo
