#include "agd/stereo/weights.hpp"
#include "commands.hpp"
#include "convert.hpp"

namespace app {

CLI::Option* add_model(CLI::App& command, std::string& name, const std::string& help) {
  return command.add_option("--model", name, help)->check(CLI::IsMember({"paper", "small"}));
}

agd::agdnet::Config model_named(const std::string& name) {
  return name == "small" ? agd::agdnet::small : agd::agdnet::Config{};
}

Path find_weights(const std::string& name) {
  if (name != "paper" && name != "small") return name;
  const Path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path() / AGD_WEIGHTS_FROM_PROGRAM;
  return folder.lexically_normal() / ("agdnet-" + name + ".safetensors");
}

void add_convert(CLI::App& program) {
  add_convert_command(program, [](const agd::io::Archive<float>& archive) {
    const bool ours = archive.tensors.contains("feature_extraction.firstconv.0.0.weight");
    return ours ? agd::stereo::describe(agd::stereo::from_archive(archive).config) : agd::io::Metadata{};
  });
}

}  // namespace app

int main(int argc, char** argv) {
  using namespace app;
  return run_program("agdnet", "Stereo depth with AGDNet",
                     {add_predict, add_eval, add_check, add_train, add_synth, add_convert, add_bench, add_demo}, argc,
                     argv);
}
