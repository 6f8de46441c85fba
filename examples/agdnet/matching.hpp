#pragma once

#include "agd/stereo/matcher.hpp"
#include "commands.hpp"

namespace app {

/// Loads the weights onto the chosen device.
inline agd::stereo::Matcher load_matcher(const std::string& weights, Settings settings) {
  using agd::stereo::Matcher;
  const Path path = find_weights(weights);
  return on_device(settings, [&](auto device) {
    return settings.bf16 ? Matcher(path, agd::bf16{}, device) : Matcher(path, float{}, device);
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
