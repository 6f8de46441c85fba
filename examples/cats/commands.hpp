#pragma once

#include <string>

#include "agd/semantic/weights.hpp"
#include "program.hpp"

namespace app {

/// The file that `--weights` means: a path, or else a model that Hugging Face's tools have downloaded.
Path find_weights(const std::string& name);

/// The network of `match` and `eval`. It warns if that is only a ResNet.
template <class Device>
agd::semantic::NetworkOn<Device> load_for_matching(const std::string& weights, Settings settings, Device device) {
  auto network = agd::semantic::load_network(find_weights(weights), device);
  if (!network.aggregator) {
    warn(settings,
         weights + " is only an ImageNet backbone, so this matches by raw correlation; 'cats train' does better");
  }
  return network;
}

void add_weights(CLI::App& command, std::string& weights);
void add_classes(CLI::App& command, std::vector<std::string>& classes);
CLI::Option* add_backbone(CLI::App& command, Index& depth, const std::string& help);

void add_match(CLI::App& program);
void add_eval(CLI::App& program);
void add_train(CLI::App& program);
void add_bench(CLI::App& program);

}  // namespace app
