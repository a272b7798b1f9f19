#include "tensor/error.h"

#include <fmt/format.h>

#include "tensor/support/silence.h"

namespace fovea {
namespace {

bool silence = false;

}  // namespace

void set_silent(bool silent) { silence = silent; }
bool is_silent() { return silence; }

std::string printable(std::string_view text) {
  // This writes a string literal, whose quotes, and escapes of quotes and backslashes, then go.
  const std::string literal = fmt::format("{:?}", text);
  std::string shown;
  for (size_t i = 1; i + 1 < literal.size(); ++i) {
    if (literal[i] == '\\' && (literal[i + 1] == '\\' || literal[i + 1] == '"')) i += 1;
    shown += literal[i];
  }
  return shown;
}

void print_problem(std::string_view kind, std::string_view message) {
  if (silence && kind != "error") return;
  // A log on a full disk must not end the run, so a failure to write is ignored.
  std::fputs(fmt::format("{}: {}\n", kind, printable(message)).c_str(), stderr);
}

}  // namespace fovea
