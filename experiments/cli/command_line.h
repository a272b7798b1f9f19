#pragma once

namespace fovea::cli {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

/// Parses the arguments and runs the command.
/// Returns the exit status, or throws what the command does.
int run_command_line(int argc, char** argv);

}  // namespace fovea::cli
