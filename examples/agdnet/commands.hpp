#pragma once

#include "agd/models/agdnet.hpp"
#include "program.hpp"

namespace app {

/// Adds `--model`, and gives the network that its value means.
CLI::Option* add_model(CLI::App& command, std::string& name, const std::string& help);
agd::agdnet::Config model_named(const std::string& name);

/// The file that `--weights` means: a shipped model's name, or else a path.
Path find_weights(const std::string& name);

void add_predict(CLI::App& program);
void add_eval(CLI::App& program);
void add_check(CLI::App& program);
void add_train(CLI::App& program);
void add_synth(CLI::App& program);
void add_bench(CLI::App& program);
void add_demo(CLI::App& program);

}  // namespace app
