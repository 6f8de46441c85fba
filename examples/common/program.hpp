#pragma once

// What the commands of both programs share: their common options and their way of reporting.

#include <CLI/CLI.hpp>
#include <chrono>
#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "agd/core/tensor.hpp"
#ifdef AGD_CUDA
#include "agd/cuda.hpp"
#endif

namespace app {

using agd::Index;
using Path = std::filesystem::path;
using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// A command's result, both for people and for programs.
struct Report {
  std::string text;
  nlohmann::json json;
  std::vector<std::string> warnings = {};
  std::string failure = {};  ///< Unless it is empty, the command fails with this once the rest is printed.
};

/// What a command needs to know of the options that all have.
struct Settings {
  bool show_progress, bf16, cuda, quiet;
};

void warn(Settings settings, const std::string& text);

/// Calls `run` with the tag of the chosen device.
template <class Run>
auto on_device([[maybe_unused]] Settings settings, const Run& run) {
#ifdef AGD_CUDA
  if (settings.cuda) return run(agd::Cuda{});
#endif
  return run(agd::Cpu{});
}

/// All of `main`: it runs the command that the arguments name, and turns a failure into one line and a status.
int run_program(const std::string& name, const std::string& summary,
                std::initializer_list<void (*)(CLI::App&)> commands, int argc, char** argv) noexcept;

/// Adds a command with those options.
CLI::App& add_command(CLI::App& program, const std::string& name, const std::string& summary,
                      std::function<Report(Settings)> run);

/// The same for `run(settings, device)`.
template <class Run>
CLI::App& add_device_command(CLI::App& program, const std::string& name, const std::string& summary, Run run) {
  return add_command(program, name, summary, [run](Settings settings) {
    return on_device(settings, [&](auto device) { return run(settings, device); });
  });
}

/// Adds an option of the form HEIGHTxWIDTH.
CLI::Option* add_size(CLI::App& command, const std::string& name, Index& height, Index& width, const std::string& help);
CLI::Option* add_size(CLI::App& command, const std::string& name, std::function<void(Index, Index)> set,
                      const std::string& help);

/// Adds an option that takes a whole number from `low` to `high`.
CLI::Option* add_count(CLI::App& command, const std::string& name, Index& value, Index low, Index high,
                       const std::string& help);
CLI::Option* add_count(CLI::App& command, const std::string& name, std::function<void(Index)> set, Index low,
                       Index high, const std::string& help);

/// `value` with a fixed number of decimals.
std::string fixed(double value, int decimals);

/// Rows of cells, under a first row of headings.
using Grid = std::vector<std::vector<std::string>>;

/// As text, with a line break before each row.
std::string aligned(const Grid& grid);

/// Without the control characters that a file's name may bring.
std::string one_line(std::string text);

}  // namespace app
