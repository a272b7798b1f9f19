// Runs the real `fovea` program, which lies beside the tests.
#pragma once

#include <nlohmann/json.hpp>

#include "tests/support.h"

namespace fovea::test {

struct Outcome {
  /// Throws if any line of standard output is not JSON.
  std::vector<nlohmann::json> objects() const;
  nlohmann::json result() const;

  int status;
  std::string out;
  std::string err;
};

/// One of tests/files, which the build copies.
Path stored_file(const std::string& name);

/// `arguments` are shell words. `environment` is NAME=VALUE words, and then perhaps a program to
/// run it under. Unless it says otherwise, it is offline, with the folder's `cache` as its cache.
Outcome run_fovea(const TempFolder& folder, const std::string& arguments,
                  const std::string& environment = "");

}  // namespace fovea::test
