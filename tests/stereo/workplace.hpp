#pragma once

#include "agd/io/image.hpp"
#include "fixtures.hpp"
#include "program_runner.hpp"

namespace test {

/// A folder with a small pair and small weights, in which to run the program.
struct Workplace : ProgramRunner {
  Workplace() : ProgramRunner("agdnet") {
    Random random(1);
    for (const char* name : {"l.png", "r.png"})
      io::write_file(folder / name, io::encode_picture(random.uniform<Floats>({20, 50, 3})));
    stereo::save_network(folder / "w", tiny_network());
  }
};

}  // namespace test
