// fovea-cuda: only the commands `cuda` and `grade`, which build in a fraction of the time.
#include "experiments/cli/command_line.h"
#include "experiments/cli/commands.h"
#include "experiments/cli/options_file.h"

using namespace fovea;
using namespace fovea::cli;

namespace {

int run_words(std::vector<std::string> words) {
  if (words.empty() || (words[0] != "cuda" && words[0] != "grade"))
    throw CLI::ValidationError("this program has only the commands cuda and grade");
  const Command command = words[0] == "cuda" ? cuda_command() : grade_command();
  CLI::App app(command.purpose, "fovea " + words[0]);
  app.option_defaults()->always_capture_default();
  const Command::Run run = command.declare(app);
  CommonOptions common;
  add_common_options(app, common);
  const std::vector<std::string> arguments = take_program_arguments(words);
  words = with_options_from_file(app, words);
  try {
    app.parse(std::vector(words.rbegin(), words.rend() - 1));  // CLI11 takes them from the back.
  } catch (const CLI::Success& help) {
    return app.exit(help);
  }
  Session session = start_emulator_session(common);
  session.arguments = arguments;
  return run(session);
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  try {
    return run_words({argv + 1, argv + argc});
  } catch (const CLI::ParseError& error) {
    print_problem("error", fmt::format("{} (see --help)", error.what()));
    return kUsageError;
  } catch (const std::exception& error) {
    print_problem("error", error.what());
    return kFailure;
  }
}
