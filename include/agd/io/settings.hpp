#pragma once

// A model's settings, in the metadata of its weights file.

#include <string>

#include "agd/io/safetensors.hpp"

namespace agd::io {

struct ModelFormat {
  std::string model;
  int version;

  Metadata describe(const nlohmann::json& settings) const {
    return {{"model", model}, {"format_version", std::to_string(version)}, {"config", settings.dump()}};
  }

  bool describes(const Metadata& metadata) const { return noted(metadata, "model") == model; }

  /// `use(settings)`. Those that the file leaves out have their `defaults`.
  template <class Use>
  auto read(const Metadata& metadata, nlohmann::json defaults, const Use& use) const try {
    require(noted(metadata, "format_version") == std::to_string(version), "its format version is ",
            nlohmann::json(noted(metadata, "format_version")), ", but this release reads only version ", version);
    const auto settings = safetensors::parse_json(noted(metadata, "config"));
    for (const auto& setting : settings.items()) {
      require(defaults.contains(setting.key()), "the setting ", nlohmann::json(setting.key()),
              " is unknown to this release");
    }
    defaults.update(settings);
    return use(defaults);
  } catch (const nlohmann::json::exception& error) {
    fail("the configuration is damaged: ", error.what());
  }

 private:
  static std::string noted(const Metadata& metadata, const char* key) {
    return metadata.contains(key) ? metadata.at(key) : "";
  }
};

}  // namespace agd::io
