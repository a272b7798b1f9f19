// The libFuzzer target for the parser that FOVEA_PARSER names. See `check`.
#include <algorithm>

#include "tensor/error.h"
#include "tests/fuzz/parsers.h"

namespace fovea::test {
namespace {

/// It also starts the corpus, in the current folder.
const Parser& chosen_parser() {
  const auto found = std::ranges::find(parsers(), environment("FOVEA_PARSER"), &Parser::name);
  if (found == parsers().end()) fail("FOVEA_PARSER does not name a parser");
  write_file("corpus/example", {found->example});
  return *found;
}

const Parser* parser = nullptr;

}  // namespace
}  // namespace fovea::test

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  fovea::test::parser = &fovea::test::chosen_parser();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fovea::test::parser->accepts({data, data + size}, "scratch");
  return 0;
}
// NOLINTEND(readability-identifier-naming)
