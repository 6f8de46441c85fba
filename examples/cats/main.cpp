#include "agd/io/hub.hpp"
#include "commands.hpp"
#include "convert.hpp"

namespace app {

Path find_weights(const std::string& name) {
  std::error_code error;
  if (std::filesystem::exists(name, error) || !name.starts_with("timm/")) return name;
  Path downloaded = agd::io::find_hub_weights(name);
  agd::require(!downloaded.empty(), name, " is not on this machine; fetch it with Hugging Face's tool: hf download ",
               name, " model.safetensors");
  return downloaded;
}

void add_weights(CLI::App& command, std::string& weights) {
  command
      .add_option("--weights", weights,
                  "A file of CATs or of an ImageNet ResNet, or a name such as timm/resnet50.a1_in1k")
      ->required();
}

void add_classes(CLI::App& command, std::vector<std::string>& classes) {
  command.add_option("--classes", classes, "Only the pairs of these, such as car,duck")
      ->delimiter(',')
      ->allow_extra_args(false);
}

CLI::Option* add_backbone(CLI::App& command, Index& depth, const std::string& help) {
  return command.add_option("--backbone", depth, help)->check(CLI::IsMember({18, 34, 50, 101}));
}

void add_convert(CLI::App& program) {
  add_convert_command(program, [](const agd::io::Archive<float>& archive) {
    using namespace agd::semantic;
    if (resnet_depth(archive) == 0 && resnet_depth(archive, backbone_prefix) == 0) return agd::io::Metadata{};
    const agd::cats::Config config = from_archive(archive).config;
    return config.depth > 0 ? weights_format.describe(config) : agd::io::Metadata{{"model", "resnet"}};
  });
}

}  // namespace app

int main(int argc, char** argv) {
  using namespace app;
  return run_program("cats", "Semantic correspondence with CATs",
                     {add_match, add_eval, add_train, add_convert, add_bench}, argc, argv);
}
