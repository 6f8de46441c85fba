#include "commands.hpp"

#include <unistd.h>

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <map>
#include <memory>
#include <sstream>

#include "agd/core/threads.hpp"
#include "agd/cpu/selection.hpp"
#include "agd/io/file.hpp"
#include "launch.hpp"

namespace app {
namespace {

/// Starts the GPU that `cuda` or `cuda:N` names.
void start_gpu(const std::string& device, [[maybe_unused]] bool tf32) {
#ifdef AGD_CUDA
  agd::require(device == "cuda" || Launch{}.ranks_here == 1,
               "ranks cannot share a GPU; with --device cuda each has its own");
  agd::Cuda::select(device == "cuda" ? Launch{}.rank_here : std::stoi(device.substr(5)));
  agd::Cuda::allow_tf32(tf32);
#else
  agd::fail("--device ", device, " is not available: this program was built without -DAGD_CUDA=ON");
#endif
}

std::string check_device(const std::string& text) {
  const bool numbered = text.starts_with("cuda:") && text.size() > 5 && text.size() < 9 &&
                        text.find_first_not_of("0123456789", 5) == std::string::npos;
  return text == "cpu" || text == "cuda" || numbered ? "" : text + " is not cpu, cuda or cuda:N";
}

}  // namespace

CLI::App& add_command(CLI::App& program, const std::string& name, const std::string& summary,
                      std::function<Report(Settings)> run) {
  struct Common {
    std::string device = "cpu", precision = "fp32", kernels = agd::cpu::name(agd::cpu::best_kernels());
    Index threads = Launch{}.threads();
    bool tf32 = false, quiet = false, json = false;
  };
  const auto common = std::make_shared<Common>();
  CLI::App& command = *program.add_subcommand(name, summary);
  command.option_defaults()->group("Common options")->always_capture_default();
  command.add_option("--device", common->device, "cpu, cuda, or cuda:N for another GPU")->check(check_device);
  command.add_option("--precision", common->precision, "The type of activations")
      ->check(CLI::IsMember({"fp32", "bf16"}));
  add_count(command, "--threads", common->threads, 1, agd::ThreadPool::max_size, "Threads that compute");
  command.add_option("--kernels", common->kernels, "The CPU kernels: avx512_bf16, avx512, avx2, portable or plain");
  command.add_flag("--tf32", common->tf32, "Let a GPU round the factors of fp32 products, for its tensor cores");
  command.add_flag("--quiet", common->quiet, "Print only errors");
  command.add_flag("--json", common->json, "Print the result as one JSON object");
  command.option_defaults()->group("Options");

  command.callback([common, run = std::move(run)] {
    const bool cuda = common->device != "cpu";
    if (cuda) start_gpu(common->device, common->tf32);
    agd::set_threads(static_cast<int>(common->threads));
    agd::cpu::select_kernels(agd::cpu::kernels_named(common->kernels));
    const bool first = Launch{}.rank == 0, quiet = common->quiet || !first;
    const Settings settings{!quiet && isatty(STDERR_FILENO) != 0, common->precision == "bf16", cuda, quiet};
    const Report report = run(settings);
    for (const std::string& warning : report.warnings) warn(settings, warning);
    if (common->json && first) {
      std::cout << report.json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n';
    } else if (!quiet) {
      std::cout << report.text << '\n';
    }
    agd::require(report.failure.empty(), report.failure);
  });
  return command;
}

void warn(Settings settings, const std::string& text) {
  if (!settings.quiet) std::cerr << "agdnet: warning: " << one_line(text) << '\n';
}

CLI::Option* add_size(CLI::App& command, const std::string& name, std::function<void(Index, Index)> set,
                      const std::string& help) {
  const auto parse = [name, set = std::move(set)](const std::string& text) {
    std::istringstream in(text);
    Index height = 0, width = 0;
    char times = 0;
    if (!(in >> height >> times >> width) || !in.eof() || (times != 'x' && times != 'X') || height < 1 || width < 1) {
      throw CLI::ValidationError(name, text + " is not HEIGHTxWIDTH, such as 256x512");
    }
    agd::io::require_image_size(height, width);
    set(height, width);
  };
  return command.add_option_function<std::string>(name, parse, help)->type_name("HxW");
}

CLI::Option* add_size(CLI::App& command, const std::string& name, Index& height, Index& width,
                      const std::string& help) {
  const auto set = [&](Index h, Index w) { std::tie(height, width) = std::pair{h, w}; };
  return add_size(command, name, set, help)->default_str(agd::join(height, 'x', width));
}

CLI::Option* add_count(CLI::App& command, const std::string& name, std::function<void(Index)> set, Index low,
                       Index high, const std::string& help) {
  const auto parse = [=, set = std::move(set)](const std::string& text) {  // CLI11 itself would read 064 as octal.
    std::istringstream in(text);
    Index value = 0;
    if (!(in >> value) || !in.eof() || value < low || value > high) {
      throw CLI::ValidationError(name, agd::join(text, " is not a whole number from ", low, " to ", high));
    }
    set(value);
  };
  return command.add_option_function<std::string>(name, parse, help)->type_name("N");
}

CLI::Option* add_count(CLI::App& command, const std::string& name, Index& value, Index low, Index high,
                       const std::string& help) {
  const auto set = [&value](Index parsed) { value = parsed; };
  return add_count(command, name, set, low, high, help)->default_str(std::to_string(value));
}

CLI::Option* add_model(CLI::App& command, std::string& name, const std::string& help) {
  return command.add_option("--model", name, help)->check(CLI::IsMember({"paper", "small"}));
}

agd::agdnet::Config model_named(const std::string& name) {
  return name == "small" ? agd::agdnet::small : agd::agdnet::Config{};
}

Path find_weights(const std::string& name) {
  const bool shipped = name == "paper" || name == "small";
  return shipped ? Path(AGD_SOURCE_DIR) / "weights" / ("agdnet-" + name + ".safetensors") : Path(name);
}

std::string one_line(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' '; }, '?');
  return text;
}

std::string fixed(double value, int decimals) { return agd::join(std::fixed, std::setprecision(decimals), value); }

}  // namespace app
