// The options of every command.
#pragma once

#include "experiments/cli/output.h"

namespace fovea::cli {

struct CommonOptions {
  std::string device = "auto";
  std::optional<int> threads;
  std::vector<std::string> kernels;
  std::vector<std::string> banned;
  std::vector<std::string> loaded;
  std::string precision;
  std::string tuning;
  bool may_create_tuning = false;
  std::string vector_target;
  std::optional<std::string> emu_card;
  bool emu_fast = false;
  bool no_fusion = false;
  bool no_replay = false;
  bool find_nan = false;
  bool json = false;
  bool overwrite = false;
};

/// Applies them.
Session start_session(const CommonOptions& options);

/// Lists on standard error, and as JSON, the layers that a
/// `--kernel` has not served since the last call.
Json report_unserved();

}  // namespace fovea::cli
