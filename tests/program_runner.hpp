#pragma once

#include <sys/wait.h>

#include "agd/io/file.hpp"
#include "folders.hpp"

namespace test {

/// Runs one of our programs in a fresh folder.
struct ProgramRunner {
  std::string program;
  Folder folder, streams;
  std::string out, err;

  explicit ProgramRunner(std::string name) : program(std::move(name)) {}

  int run(const std::string& arguments, const std::string& before = "") {
    const std::string command = join("cd ", folder.path, "; ", before, " '" AGD_PROGRAMS "/", program, "' ", arguments,
                                     " >", streams / "out", " 2>", streams / "err");
    const int status = std::system(command.c_str());
    out = io::read_file(streams / "out");
    err = io::read_file(streams / "err");
    return WEXITSTATUS(status);
  }

  /// Checks for one line that has all the parts, and for no new file.
  void check_failure(const std::string& arguments, const std::vector<std::string>& parts,
                     const std::string& before = "") {
    const Index files = folder.files();
    const int status = run(arguments, before);
    INFO(arguments, " said: ", err);
    CHECK((status >= 1 && status <= 125));
    CHECK(std::count(err.begin(), err.end(), '\n') == 1);
    CHECK(out.empty());
    CHECK(folder.files() == files);
    for (const std::string& part : parts) CHECK(contains(err, part));
  }
};

}  // namespace test
