// The command line: parsing it, its help, and running the command that it names.
#include "experiments/cli/command_line.h"

#include <CLI/CLI.hpp>
#include <functional>
#include <regex>

#include "experiments/cli/commands.h"
#include "experiments/cli/options_file.h"
#include "experiments/cli/session.h"
#include "experiments/training/stop_signals.h"
#include "kernels/ranks/ranks.h"
#include "tensor/error.h"

namespace fovea::cli {
namespace {

/// CLI11 would read 010 as octal.
void read_integers_as_decimal(CLI::App& app) {
  const auto without_leading_zeros = [](const std::string& text) {
    return std::regex_replace(text, std::regex(R"(^(\s*[+-]?)0+(?=\d))"), "$1");
  };
  for (CLI::Option* option : app.get_options()) {
    const std::string type = option->get_type_name();
    if (type.starts_with("INT") || type.starts_with("UINT"))
      option->transform(without_leading_zeros);
  }
  for (CLI::App* group : app.get_subcommands(nullptr)) read_integers_as_decimal(*group);
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "fovea " FOVEA_VERSION);
    app_.require_subcommand(0, 1);
    app_.option_defaults()->always_capture_default();
    for (const auto command :
         {train_command,   eval_command,      predict_command, embed_command,    runs_command,
          upscale_command, downscale_command, compare_command, dogs_command,     experiment_command,
          fetch_command,   summary_command,   graph_command,   features_command, export_command,
          bench_command,   profile_command,   kernels_command, inspect_command,  doctor_command,
          cuda_command,    grade_command})
      add(command());
  }

  int run(int argc, char** argv) {
    try {
      words_.assign(argv + 1, argv + argc);
      arguments_ = take_program_arguments(words_);
      if (argc > 1 && argv[1][0] != '-') {
        check_is_command(argv[1]);
        words_ = with_options_from_file(*app_.get_subcommand(argv[1]), words_);
      }
      app_.parse(std::vector(words_.rbegin(), words_.rend()));  // CLI11 takes them from the back.
      if (!chosen_) return app_.exit(CLI::CallForHelp(), std::cerr) + kUsageError;
      return run_chosen();
    } catch (const CLI::Success& help_or_version) {
      return app_.exit(help_or_version);
    } catch (const CLI::ParseError& error) {
      print_problem("error", fmt::format("{} (see --help)", error.what()));
      return kUsageError;
    }
  }

 private:
  int run_chosen() {
    if (app_.got_subcommand("cuda") || app_.got_subcommand("grade")) {
      Session session = start_emulator_session(common_);
      session.arguments = arguments_;
      return chosen_(session);
    }
    std::optional<ranks::Job> job;
    const bool is_experiment = app_.got_subcommand("experiment");
    if (app_.got_subcommand("train") || app_.got_subcommand("eval") || is_experiment) job.emplace();
    if (is_experiment && ranks::count() > 1)
      fail("an experiment runs in one process: start it without mpirun");
    common_.may_create_tuning = app_.got_subcommand("kernels");
    if (app_.got_subcommand("inspect")) {
      if (common_.device == "auto") common_.device = "emu";
      if (!common_.emu_card) common_.emu_card = "sm_80";  // The first that has every rung.
    }
    try {
      Session session = start_session(common_);
      session.command = program_name();
      for (const std::string& word : words_) session.command += " " + shell_word(word);
      const int status = chosen_(session);
      report_unserved();
      return status;
    } catch (const Stopped& stopped) {
      print_problem("note", stopped.what());
      return 128 + stopped.signal;  // As a shell reports a program that the signal ended.
    }
  }

  void check_is_command(const std::string& word) const {
    std::string names;
    for (const CLI::App* command : app_.get_subcommands(nullptr)) {
      if (command->get_name() == word) return;
      names += " " + command->get_name();
    }
    throw CLI::ValidationError("there is no command '" + word + "'; the commands are" + names);
  }

  void add(const Command& command) {
    CLI::App& app = *app_.add_subcommand(command.name, command.purpose);
    const Command::Run run = command.declare(app);
    add_common_options(app, common_);
    read_integers_as_decimal(app);
    app.footer(fmt::format("Example: fovea {} {}", command.name, command.example));
    app.callback([=, this] { chosen_ = run; });
  }

  CLI::App app_{"Fovea trains and runs convolutional networks on its own CPU and CUDA kernels.",
                "fovea"};
  std::vector<std::string> words_;
  std::vector<std::string> arguments_;
  CommonOptions common_;
  Command::Run chosen_;
};

}  // namespace

int run_command_line(int argc, char** argv) { return CommandLine().run(argc, argv); }

}  // namespace fovea::cli
