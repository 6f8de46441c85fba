#include "parsers.hpp"

#include "support.hpp"

namespace test {

TEST_CASE("each parser takes its seeds, and answers damage with an error, never a crash") {
  Random random(1);
  for (const auto& named : fuzz::parsers()) {
    const fuzz::Parser& parser = named.second;
    int refused = 0;
    for (const std::string& seed : parser.seeds) {
      INFO(named.first, ": ", seed);
      CHECK_NOTHROW(parser.parse(seed));
      for (int trial = 0; trial < 500; ++trial) {
        std::string damaged = seed.substr(0, trial % 4 == 0 ? random.integer(1, std::ssize(seed)) : seed.size());
        damaged[random.integer(0, std::ssize(damaged) - 1)] = char(random.bits());
        try {
          parser.parse(damaged);
        } catch (const Error&) {
          ++refused;
        }
      }
    }
    CHECK((refused > 0 || named.first == "exif"));  // A damaged tag just means upright.
  }
}

}  // namespace test
