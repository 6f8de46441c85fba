// libFuzzer's entry points. AGD_PARSER names the parser, and the first argument the folder of its inputs.

#include <cstdlib>

#include "parsers.hpp"

namespace {
void (*parse)(std::string_view);
}

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** argv) {
  const char* name = std::getenv("AGD_PARSER");
  agd::require(name != nullptr, "set AGD_PARSER");
  const fuzz::Parser parser = fuzz::parsers().at(name);
  parse = parser.parse;
  const agd::io::Path folder = (*argv)[1];
  for (std::size_t i = 0; is_directory(folder) && i < parser.seeds.size(); ++i)
    agd::io::write_file(folder / agd::join("seed-", i), parser.seeds[i]);
  agd::set_threads(1);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  try {
    parse({bytes, size});
  } catch (const agd::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is an answer.
  }
  return 0;
}
