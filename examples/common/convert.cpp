#include "convert.hpp"

#include <memory>

#include "agd/io/weights.hpp"

namespace app {
namespace {

using namespace agd;

struct ConvertOptions {
  std::string in, out, storage;
};

bool fits_floats(const io::Archive<double>& archive) {
  const auto exact = [](double x) { return !is_finite(x) || x == static_cast<float>(x); };
  return std::ranges::all_of(archive.tensors,
                             [&](const auto& stored) { return std::ranges::all_of(stored.second.to_vector(), exact); });
}

Report convert(const ConvertOptions& o, const Recognize& recognize) {
  io::require_output(o.out, ".safetensors", {o.in});
  io::Archive<double> archive = io::decode_file(o.in, io::decode_weights<double>);
  io::take_optimizer_state(archive);
  archive.metadata.erase("checkpoint");
  io::Archive<float> floats{{}, archive.metadata};
  for (const auto& [name, tensor] : archive.tensors) floats.tensors[name] = tensor.as<float>();
  const io::Metadata described = io::about_file(o.in, [&] { return recognize(floats); });
  for (const auto& [key, value] : described) archive.metadata[key] = value;

  const std::string storage = !o.storage.empty() ? o.storage : fits_floats(archive) ? "fp32" : "fp64";
  io::write_file(o.out, io::encode_safetensors(archive, io::storage_named(storage)));
  Report report{join("wrote ", counted(std::ssize(archive.tensors), "tensor"), " in ", storage, " to ", o.out),
                {{"tensors", archive.tensors.size()}, {"storage", storage}, {"metadata", archive.metadata}}};
  if (described.empty()) report.warnings.push_back(o.in + " holds another model, so its tensors were copied unchecked");
  return report;
}

}  // namespace

void add_convert_command(CLI::App& program, const Recognize& recognize) {
  const auto o = std::make_shared<ConvertOptions>();
  CLI::App& command = add_command(program, "convert", "Turn a checkpoint of PyTorch's or ours into a weights file",
                                  [o, recognize](Settings) { return convert(*o, recognize); });
  command.add_option("IN", o->in, "A file that torch.save wrote, or a safetensors file")->required();
  command.add_option("OUT", o->out, "The .safetensors file to write")->required();
  command.add_option("--storage", o->storage, "Its type; by default fp32, or fp64 if that would lose digits")
      ->check(CLI::IsMember({"fp64", "fp32", "fp16", "bf16"}));
}

}  // namespace app
