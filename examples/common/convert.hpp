#pragma once

#include "agd/io/safetensors.hpp"
#include "program.hpp"

namespace app {

/// Checks the tensors of the program's own model and describes it. For any other model it gives nothing.
using Recognize = std::function<agd::io::Metadata(const agd::io::Archive<float>&)>;

void add_convert_command(CLI::App& program, const Recognize& recognize);

}  // namespace app
