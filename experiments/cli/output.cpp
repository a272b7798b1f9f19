#include "experiments/cli/output.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include <cstring>

#include "tensor/error.h"

namespace fovea::cli {
namespace {

void print_line(std::FILE* stream, const std::string& text) {
  fmt::print(stream, "{}\n", text);
  if (std::fflush(stream) != 0) fail("cannot write the output: {}", std::strerror(errno));
}

}  // namespace

void report(const Session& session, const Json& object, const std::string& text) {
  print_line(stdout,
             session.json ? object.dump(-1, ' ', false, Json::error_handler_t::replace) : text);
}

void say(const Session& session, const std::string& text) {
  print_line(session.json ? stderr : stdout, text);
}

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::strchr("_-./:,+", letter) != nullptr;
  };
  if (std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char letter : word) {
    quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  }
  return quoted + "'";
}

std::string program_name() {
  return shell_word(environment("FOVEA_COMMAND", program_invocation_name));  // Set by ./run.
}

}  // namespace fovea::cli
