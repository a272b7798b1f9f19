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

/// `arguments` are shell words. `environment` is NAME=VALUE words. Unless it says otherwise, the
/// program is offline, with the folder's `cache` as its cache.
Outcome run_fovea(const TempFolder& folder, const std::string& arguments,
                  const std::string& environment = "");

}  // namespace fovea::test
