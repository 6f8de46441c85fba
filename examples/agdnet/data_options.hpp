#pragma once

#include <string>

#include "commands.hpp"

namespace app {

/// Adds the option that chooses among the copies that a data set has of each pair.
inline CLI::Option* add_edition(CLI::App& command, std::string& edition) {
  return command.add_option("--edition", edition, "Scene Flow's pass, Middlebury's size, or KITTI 2012's cameras")
      ->check(CLI::IsMember({"final", "clean", "Q", "H", "F", "color", "grey", "all"}));
}

}  // namespace app
