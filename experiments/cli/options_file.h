#pragma once

#include <CLI/CLI.hpp>

namespace fovea::cli {

/// Replaces `--options FILE` among a command's words by the options in that file, but for those
/// that the other words set, or rule out.
std::vector<std::string> with_options_from_file(const CLI::App& command,
                                                std::vector<std::string> words);

}  // namespace fovea::cli
