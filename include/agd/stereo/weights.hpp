#pragma once

// AGDNet's weights files: safetensors, with the configuration and a format version in the metadata.

#include <string>

#include "agd/io/settings.hpp"
#include "agd/io/state.hpp"
#include "agd/io/weights.hpp"
#include "agd/models/agdnet.hpp"

namespace agd::stereo {

template <class Device>
using NetworkOn = agdnet::Network<Tensor<float, Device>>;
using Network = NetworkOn<Cpu>;

inline const io::ModelFormat weights_format{"agdnet", 1};

/// Calls `field(name, value)` for each setting but `volume`, so that reading and writing share one list.
template <class Config, class Field>
void for_each_setting(Config& c, Field field) {
  field("sca", c.sca);
  field("mca", c.mca);
  field("concat", c.concat);
  field("align_corners", c.align_corners);
  field("widths", c.widths);
  field("depths", c.depths);
  field("heads", c.heads);
  field("groups", c.groups);
  field("concat_channels", c.concat_channels);
  field("volume_width", c.volume_width);
  field("hourglasses", c.hourglasses);
  field("lean", c.lean);
  field("guide_width", c.guide_width);
}

inline nlohmann::json settings_of(const agdnet::Config& config) {
  nlohmann::json settings{{"volume", config.volume == Matching::distance ? "distance" : "correlation"}};
  for_each_setting(config, [&](const char* name, const auto& value) { settings[name] = value; });
  return settings;
}

inline io::Metadata describe(const agdnet::Config& config) { return weights_format.describe(settings_of(config)); }

inline agdnet::Config config_from(const nlohmann::json& settings) {
  agdnet::Config config;
  for_each_setting(config, [&](const char* name, auto& value) { settings.at(name).get_to(value); });
  const std::string volume = settings.at("volume");
  require(volume == "distance" || volume == "correlation", "the volume ", settings.at("volume"), " is unknown");
  config.volume = volume == "distance" ? Matching::distance : Matching::correlation;
  return config;
}

/// The model that an archive holds. Without our metadata it has the paper's sizes, and its tensors' names tell the
/// variant: attention means the distance volume, and none means GwcNet's correlation.
template <class T>
agdnet::Config read_config(const io::Archive<T>& archive) {
  const auto has = [&](const char* name) { return archive.tensors.contains(join("feature_extraction.", name)); };
  require(has("firstconv.0.0.weight"),
          "it holds no AGDNet: the tensor feature_extraction.firstconv.0.0.weight is missing");
  nlohmann::json defaults = settings_of({});
  defaults["volume"] = nullptr;  // The tensors would not show a wrong guess.
  if (weights_format.describes(archive.metadata)) return weights_format.read(archive.metadata, defaults, config_from);
  const bool sca = has("sca.alpha"), mca = has("mca.beta");
  return {sca, mca, sca || mca ? Matching::distance : Matching::correlation, has("lastconv.2.weight")};
}

/// Refuses a configuration with far more weights than the archive has, before memory is taken for them.
template <class T>
void require_plausible(const agdnet::Config& c, const io::Archive<T>& archive) {
  const auto squared = [](Index width) { return std::pow(static_cast<double>(width), 2); };
  const auto times = [](Index count) { return std::abs(static_cast<double>(count)); };
  double needed = (1 + 100 * times(c.hourglasses)) * squared(c.volume_width), held = 0, blocks = times(c.hourglasses);
  needed += (times(c.groups) + times(c.concat_channels)) * (times(c.volume_width) + times(c.widths[3]));
  needed += squared(c.guide_width);
  for (int i = 0; i < 4; ++i) {
    needed += (1 + times(c.depths[i])) * squared(c.widths[i]);
    blocks += times(c.depths[i]);
  }
  for (const auto& stored : archive.tensors) held += static_cast<double>(stored.second.count());
  require(needed <= std::max(held, 4e6) && blocks <= std::max(static_cast<double>(archive.tensors.size()), 100.0),
          "the configuration describes a much larger model than the tensors do");
}

template <class T, class Device = Cpu>
agdnet::Network<Tensor<T, Device>> from_archive(const io::Archive<T>& archive, Device = {}) {
  const agdnet::Config config = read_config(archive);
  require_plausible(config, archive);
  const nn::SkipInitialization skip;
  agdnet::Network<Tensor<T, Device>> network(config);
  io::load_state(network.state(), archive);
  return network;
}

template <class T, class Device>
io::Archive<T> to_archive(const agdnet::Network<Tensor<T, Device>>& network) {
  io::Archive<T> archive{{}, describe(network.config)};
  io::store_state(network.state(), archive);
  return archive;
}

/// From a weights file or a checkpoint.
template <class Device = Cpu>
NetworkOn<Device> load_network(const io::Path& path, Device = {}) {
  return io::read_weights(path, [](const io::Archive<float>& archive) { return from_archive(archive, Device{}); });
}

template <class Device>
void save_network(const io::Path& path, const NetworkOn<Device>& network, io::Storage storage = io::Storage::fp32) {
  io::write_file(path, io::encode_safetensors(to_archive(network), storage));
}

}  // namespace agd::stereo
