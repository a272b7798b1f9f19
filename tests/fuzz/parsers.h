// The parsers that Fovea has of its own, for libFuzzer and for the property tests.
#pragma once

#include <string>
#include <vector>

#include "tensor/support/files.h"

namespace fovea::test {

struct Parser {
  /// False if the parser refused the bytes with an Error, which is the only way that it may. It
  /// throws if what the parser accepted is not fit for use.
  bool accepts(const std::string& bytes, const Path& scratch_folder) const;

  std::string name;
  std::string example;  ///< A small input that it accepts.
  void (*parse)(const std::string& bytes, const Path& scratch_folder);
};

const std::vector<Parser>& parsers();

}  // namespace fovea::test
