#pragma once

#include <set>
#include <sstream>
#include <string>

#include "agd/io/file.hpp"
#include "agd/io/table.hpp"
#include "program.hpp"

namespace app {

/// Gives each option that the command line left out its value from lines of `name = value`.
inline void apply_config(CLI::App& command, std::string_view text) {
  std::string lines(agd::io::utf8_text(text));
  std::ranges::replace(lines, '\r', '\n');
  std::istringstream in(lines);
  std::set<std::string> seen;
  std::set<const CLI::Option*> overridden;
  for (const CLI::Option* flag : command.parse_order()) {
    overridden.insert(flag);
    for (const CLI::Option* rival : flag->get_excludes()) overridden.insert(rival);
  }
  for (const CLI::ConfigItem& item : CLI::ConfigTOML().from_config(in)) {
    if (item.name == "++" || item.name == "--") continue;  // CLI11's marks around a section.
    std::string name = item.name.substr(std::min(item.name.find_first_not_of('-'), item.name.size()));
    std::ranges::replace(name, '_', '-');
    CLI::Option* option = command.get_option_no_throw("--" + name);
    agd::require(option != nullptr && option->get_configurable(), "there is no setting called ", item.name);
    agd::require(seen.insert(name).second, name, " is set twice");
    if (overridden.contains(option)) continue;
    try {
      option->add_result(item.inputs)->run_callback();
    } catch (const CLI::Error& error) {
      agd::fail(error.what());
    }
  }
}

inline void add_config_file(CLI::App& command) {
  const auto read = [&command](const std::string& path) {
    agd::io::decode_file(path, [&](std::string_view text) { apply_config(command, text); });
  };
  command
      .add_option_function<std::string>("--config", read, "A file of lines such as 'rate = 0.002'; flags override it")
      ->type_name("FILE")
      ->configurable(false);
}

}  // namespace app
