#pragma once

// A checkpoint is a weights file with the optimiser's tensors added, and one more entry in its metadata.

#include <string>

#include "agd/io/weights.hpp"

namespace agd::train {

struct Checkpoint {
  static constexpr int version = 1;
  io::Archive<float> model, optimizer{};
  nlohmann::json notes = nlohmann::json::object();
};

inline void write_checkpoint(const io::Path& path, Checkpoint checkpoint) {
  checkpoint.notes["version"] = Checkpoint::version;
  checkpoint.model.tensors.merge(checkpoint.optimizer.tensors);
  checkpoint.model.metadata["checkpoint"] =
      checkpoint.notes.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  io::write_file(path, io::encode_safetensors(checkpoint.model));
}

/// `use(checkpoint)`, with the file's name put before any error.
template <class Use>
auto read_checkpoint(const io::Path& path, const Use& use) {
  return io::decode_file(path, [&](std::string_view bytes) {
    try {
      Checkpoint checkpoint{io::decode_safetensors(bytes)};
      require(checkpoint.model.metadata.contains("checkpoint"), "it is not a checkpoint");
      checkpoint.notes = io::safetensors::parse_json(checkpoint.model.metadata.extract("checkpoint").mapped());
      require(checkpoint.notes.at("version") == Checkpoint::version, "its checkpoint version is ",
              checkpoint.notes.at("version"), ", but this release reads only version ", Checkpoint::version);
      checkpoint.optimizer = take_optimizer_state(checkpoint.model);
      return use(checkpoint);
    } catch (const nlohmann::json::exception& error) {
      fail("the checkpoint is damaged: ", error.what());
    }
  });
}

}  // namespace agd::train
