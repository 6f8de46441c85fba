#pragma once

#include "agd/stereo/estimator.hpp"
#include "agd/stereo/weights.hpp"
#include "commands.hpp"

namespace app {

/// Loads the weights onto the chosen device.
inline agd::stereo::Estimator load_estimator(const std::string& weights, Settings settings) {
  return on_device(settings, [&](auto device) {
    const auto network = agd::stereo::load_network(find_weights(weights), device);
    return settings.bf16 ? agd::stereo::Estimator(network, agd::bf16{}) : agd::stereo::Estimator(network);
  });
}

inline void add_range(CLI::App& command, agd::stereo::Request& request, const std::string& otherwise) {
  constexpr Index limit = agd::stereo::Range::limit;
  add_count(
      command, "--min-disparity", [&](Index d) { request.min = d; }, -limit, limit, "The smallest disparity to search");
  add_count(
      command, "--max-disparity", [&](Index d) { request.max = d; }, -limit, limit,
      "Where the search ends; by default " + otherwise);
}

}  // namespace app
