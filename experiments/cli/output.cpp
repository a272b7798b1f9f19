#include "experiments/cli/output.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/split.hpp>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <system_error>

#include "tensor/error.h"
#include "tensor/support/host.h"
#include "tensor/support/silence.h"

namespace fovea::cli {
namespace {

void print_line(std::FILE* stream, const std::string& text) {
  if (is_silent()) return;
  const std::string line = text + "\n";
  // It is no Error, because a command would take that for one picture's and go on to the next.
  if (std::fwrite(line.data(), 1, line.size(), stream) != line.size() || std::fflush(stream) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
}

std::string printable_lines(const std::string& text) {
  std::vector<std::string> lines;
  boost::split(lines, text, [](char letter) { return letter == '\n'; });
  std::ranges::transform(lines, lines.begin(), printable);
  return fmt::to_string(fmt::join(lines, "\n"));
}

}  // namespace

void report(const Session& session, const Json& object, const std::string& text) {
  print_line(stdout, session.json ? object.dump(-1, ' ', false, Json::error_handler_t::replace)
                                  : printable_lines(text));
}

void say(const Session& session, const std::string& text) {
  print_line(session.json ? stderr : stdout, printable_lines(text));
}

void print_data(const std::string& line) {
  print_line(stdout, isatty(STDOUT_FILENO) != 0 ? printable(line) : line);
}

Json to_json(const Score& score) {
  Json object{{"task", to_string(score.task())}, {"images", score.images()}};
  for (const Metric& metric : score.metrics()) object[metric.key] = metric.value;
  object["interval"] = score.interval();
  if (!score.answers().empty()) object["calibration_error"] = calibration_error(score.answers());
  return object;
}

Json to_json(Size2 size) {
  return size.height == size.width ? Json(size.height) : Json{size.height, size.width};
}

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::strchr("_-./:,+=", letter) != nullptr;
  };
  if (!word.empty() && word.front() != '=' && std::ranges::all_of(word, is_plain)) return word;
  if (printable(word) != word) {
    std::string bytes;
    for (const unsigned char letter : word)
      bytes += is_plain(letter) ? std::string(1, static_cast<char>(letter))
                                : fmt::format("\\{:03o}", letter);
    return "$'" + bytes + "'";
  }
  std::string quoted = "'";
  for (const char letter : word) {
    quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  }
  return quoted + "'";
}

std::string program_name() {
  return shell_word(environment("FOVEA_COMMAND", invocation_name()));  // Set by ./run.
}

}  // namespace fovea::cli
