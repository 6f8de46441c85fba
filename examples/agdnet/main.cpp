#include <csignal>
#include <iostream>

#include "commands.hpp"

namespace {

int report_failure(const std::string& message, int status) {
  std::cerr << "agdnet: " << app::one_line(message) << '\n';
  return status;
}

int run(int argc, char** argv) {
  CLI::App program("Stereo depth with AGDNet", "agdnet");
  program.set_version_flag("--version", AGD_VERSION);
  program.require_subcommand(0, 1);
  app::add_predict(program);
  app::add_eval(program);
  app::add_check(program);
  app::add_train(program);
  app::add_synth(program);
  app::add_bench(program);
  app::add_demo(program);
  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return program.exit(request);
  }
  if (program.get_subcommands().empty()) throw CLI::RequiredError("A command");
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file-size limit is then an error like any other, and the partial file is removed.
  try {
    return run(argc, argv);
  } catch (const CLI::ParseError& error) {
    return report_failure(std::string(error.what()) + " (see --help)", 2);
  } catch (const std::bad_alloc&) {
    return report_failure("out of memory", 1);
  } catch (const std::exception& error) {
    return report_failure(error.what(), 1);
  }
}
