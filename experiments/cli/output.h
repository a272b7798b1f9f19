#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "experiments/score.h"
#include "kernels/window.h"
#include "tensor/error.h"
#include "tensor/support/files.h"

namespace fovea::cli {

using Json = nlohmann::ordered_json;

/// What every command is given.
struct Session {
  Device device = Device::Cpu;
  bool json = false;
  Path tuning_file;
  std::string arithmetic;  ///< The machine and options on which a result's bits depend.
  bool overwrite = false;
  std::string command = {};  ///< As a shell would take it, with any file of options written out.
  // Only for `cuda` and `grade`, which leave the engine alone.
  std::optional<std::string> emu_card = {};
  std::optional<int> threads = {};
  std::vector<std::string> arguments = {};  ///< Those after `--`.
};

/// Prints one result on standard output: the object with --json, and otherwise the text.
/// All but its line breaks are made printable(); do that to a name first, which may have its own.
void report(const Session& session, const Json& object, const std::string& text);

/// For people only: on standard output, or on standard error with --json.
void say(const Session& session, const std::string& text);

/// A line for another program, on standard output. Only on a terminal is it made printable().
void print_data(const std::string& line);

/// A score's `task`, `images`, metrics and `interval`.
Json to_json(const Score& score);

/// One number for a square, and else the height and the width.
Json to_json(Size2 size);

/// Quotes a word for a POSIX shell, if it needs it.
std::string shell_word(const std::string& word);

/// How the user started this program, for commands that they may copy.
std::string program_name();

}  // namespace fovea::cli
