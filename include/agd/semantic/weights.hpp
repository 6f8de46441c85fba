#pragma once

// CATs' weights files, and the ImageNet ResNets that it starts from.

#include <set>
#include <string>

#include "agd/io/settings.hpp"
#include "agd/io/state.hpp"
#include "agd/io/weights.hpp"
#include "agd/models/cats.hpp"

namespace agd::cats {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Config, backbone, layers, depth, appearance, multi_level, swap, residual, grid,
                                   appearance_channels, head_channels)
}

namespace agd::semantic {

template <class Device>
using NetworkOn = cats::Network<Tensor<float, Device>>;
using Network = NetworkOn<Cpu>;

inline const io::ModelFormat weights_format{"cats", 1};
inline const std::string backbone_prefix = "feature_extraction.backbone.";
inline const std::vector<Index> pf_pascal_layers{2, 17, 21, 22, 25, 26, 28};

/// For ResNet-101 those of the SPair-71k model, and for ResNet-50 and -34 those of Hyperpixel Flow.
inline cats::Config config_for(Index backbone) {
  if (backbone == 101) return {};
  return {backbone, backbone == 18 ? std::vector<Index>{2, 4, 5, 6} : std::vector<Index>{2, 7, 11, 12, 13}};
}

/// The depth of the ResNet whose tensors' names start with `prefix`, or 0 if there is none.
template <class T>
Index resnet_depth(const io::Archive<T>& archive, const std::string& prefix = "") {
  const auto has = [&](const char* name) { return archive.tensors.contains(prefix + name); };
  if (!has("conv1.weight") || !has("layer1.0.conv1.weight")) return 0;
  if (has("layer1.0.conv3.weight")) return has("layer3.6.conv1.weight") ? 101 : 50;
  return has("layer1.2.conv1.weight") ? 34 : 18;
}

/// Files hold the whole ResNet, under `prefix`, and a last layer norm. This drops what the network never runs.
template <class State, class T>
void load_used(const State& state, io::Archive<T> archive, const std::string& prefix, Index backbone) {
  std::set<std::string> unused{prefix + "fc", "decoder.norm"};
  for (Index stage = 0; stage < 4; ++stage) {
    for (Index i = 0; i < resnet::stages(backbone)[stage]; ++i) unused.insert(prefix + resnet::block_name(stage, i));
  }
  for (const auto& entry : state)
    std::erase_if(unused, [&](const std::string& part) { return entry.name.starts_with(part + '.'); });
  for (const std::string& part : unused)
    std::erase_if(archive.tensors, [&](const auto& stored) { return stored.first.starts_with(part + '.'); });
  io::load_state(state, archive);
}

/// Zeros in place of those unused tensors, so that PyTorch finds all that it expects. They take no memory.
template <class Device>
std::map<std::string, Tensor<float>> unused_tensors(const NetworkOn<Device>& network) {
  const nn::SkipInitialization skip;
  const auto zeros = [zero = Tensor<float>::zeros({})](const Shape& shape) {
    return zero.viewed(zero.view().broadcast_to(shape));
  };
  const Tensor<float> norm = zeros({network.config.width()});
  std::map<std::string, Tensor<float>> unused{{"decoder.norm.weight", norm}, {"decoder.norm.bias", norm}};
  for (const auto& entry : resnet::Network<Tensor<float>>(network.config.backbone).state()) {
    unused[backbone_prefix + entry.name] = io::in_file_order(zeros(entry.tensor.shape()));
  }
  for (const auto& entry : network.state()) unused.erase(entry.name);
  return unused;
}

/// The model that an archive holds. Without our metadata, eight levels mean SPair-71k's layers and seven PF-PASCAL's.
template <class T>
cats::Config read_config(const io::Archive<T>& archive) {
  const Index backbone = resnet_depth(archive, backbone_prefix);
  if (weights_format.describes(archive.metadata)) {
    cats::Config c = weights_format.read(archive.metadata, cats::Config{},
                                         [](const auto& settings) -> cats::Config { return settings; });
    const auto modest = [](Index value, Index most) { return value >= 0 && value <= most; };
    require(
        modest(c.grid, 32) && modest(c.appearance_channels, 1024) && modest(c.depth, std::ssize(archive.tensors) / 24),
        "the configuration describes a much larger model than the tensors do");
    return c;
  }
  const auto positions = archive.tensors.find("decoder.pos_embed_x");
  require(backbone != 0 && positions != archive.tensors.end() && positions->second.rank() == 5,
          "it holds neither CATs nor a ResNet with torchvision's names");
  cats::Config config = config_for(backbone);
  const Index levels = positions->second.size(1);
  if (backbone == 101 && levels == std::ssize(pf_pascal_layers)) config.layers = pf_pascal_layers;
  require(levels == std::ssize(config.layers), "it does not say which layers of ResNet-", backbone, " its ", levels,
          " levels are");
  config.appearance = archive.tensors.contains("proj.0.weight");
  while (archive.tensors.contains(join("decoder.blocks.", config.depth, ".norm1.weight"))) ++config.depth;
  return config;
}

/// A new network on the ImageNet ResNet that an archive holds.
template <class T, class Device = Cpu>
cats::Network<Tensor<T, Device>> on_backbone(const io::Archive<T>& imagenet, const cats::Config& config, Device = {}) {
  cats::Network<Tensor<T, Device>> network(config);
  load_used(network.backbone.state(), imagenet, "", config.backbone);
  return network;
}

/// If the archive holds only a ResNet, the network has no transformer and matches by raw correlation.
template <class T, class Device = Cpu>
cats::Network<Tensor<T, Device>> from_archive(const io::Archive<T>& archive, Device device = {}) {
  const nn::SkipInitialization skip;
  if (const Index backbone = resnet_depth(archive)) {
    cats::Config raw = config_for(backbone);
    raw.depth = 0;
    return on_backbone(archive, raw, device);
  }
  cats::Network<Tensor<T, Device>> network(read_config(archive));
  load_used(network.state(), archive, backbone_prefix, network.config.backbone);
  return network;
}

/// From a weights file, a checkpoint or an ImageNet ResNet.
template <class Device = Cpu>
NetworkOn<Device> load_network(const io::Path& path, Device = {}) {
  return io::read_weights(path, [](const io::Archive<float>& archive) { return from_archive(archive, Device{}); });
}

/// A whole ResNet, with its classifier.
template <class Device = Cpu>
resnet::Network<Tensor<float, Device>> load_resnet(const io::Path& path, Device = {}) {
  return io::read_weights(path, [](const io::Archive<float>& archive) {
    require(resnet_depth(archive) != 0, "it holds no ResNet with torchvision's names");
    const nn::SkipInitialization skip;
    resnet::Network<Tensor<float, Device>> network(resnet_depth(archive));
    io::load_state(network.state(), archive);
    return network;
  });
}

}  // namespace agd::semantic
