#include "program.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iomanip>
#include <iostream>
#include <map>
#include <memory>
#include <sstream>

#include "agd/core/threads.hpp"
#include "agd/cpu/selection.hpp"
#include "agd/io/raster.hpp"
#include "launch.hpp"

namespace app {
namespace {

std::string program_name;

int report_failure(const std::string& message, int status) {
  std::cerr << program_name << ": " << one_line(message) << '\n';
  return status;
}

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

int run_program(const std::string& name, const std::string& summary,
                std::initializer_list<void (*)(CLI::App&)> commands, int argc, char** argv) noexcept try {
  std::signal(SIGXFSZ, SIG_IGN);  // A file-size limit is then an error like any other, and the partial file is removed.
  program_name = name;
  CLI::App program(summary, name);
  program.set_version_flag("--version", AGD_VERSION);
  program.require_subcommand(0, 1);
  for (const auto add : commands) add(program);
  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return program.exit(request);
  }
  if (program.get_subcommands().empty()) throw CLI::RequiredError("A command");
  return 0;
} catch (const CLI::ParseError& error) {
  return report_failure(std::string(error.what()) + " (see --help)", 2);
} catch (const std::bad_alloc&) {
  return report_failure("out of memory", 1);
} catch (const std::exception& error) {
  return report_failure(error.what(), 1);
}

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
  command.add_option("--kernels", common->kernels, "The CPU kernels")
      ->check(CLI::IsMember(std::vector<std::string>(agd::cpu::kernel_names.begin(), agd::cpu::kernel_names.end())));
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
  if (!settings.quiet) std::cerr << program_name << ": warning: " << one_line(text) << '\n';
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

std::string aligned(const Grid& grid) {
  int first_width = 7;
  for (const auto& row : grid) first_width = std::max(first_width, static_cast<int>(row[0].size()));
  std::string text;
  for (const auto& row : grid) {
    text += agd::join("\n  ", std::left, std::setw(first_width), row[0]);
    for (std::size_t i = 1; i < row.size(); ++i) text += agd::join(' ', std::setw(8), row[i]);
  }
  return text;
}

std::string one_line(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' '; }, '?');
  return text;
}

std::string fixed(double value, int decimals) { return agd::join(std::fixed, std::setprecision(decimals), value); }

}  // namespace app
