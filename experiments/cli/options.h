// The options and checks that several commands share.
#pragma once

#include <CLI/CLI.hpp>
#include <optional>

#include "experiments/cli/session.h"
#include "kernels/window.h"
#include "models/model_hints.h"

namespace fovea::cli {

constexpr const char* kTrainedModel =
    "A name such as resnet50, hf:ORG/NAME, a run folder or a .safetensors, .pth or .onnx file";
constexpr const char* kUsualDogDetector = "resnet50";
constexpr const char* kData =
    "A folder, a .csv file of labels, fashion-mnist, cifar10 or stanford-dogs";

/// Unlike CLI::Range, it refuses NaN and words its complaint plainly.
CLI::Validator within(double low, double high);
CLI::Validator positive();
void add_image_size(CLI::App& app, std::optional<Size2>& size, const std::string& usual);
void add_model_hints(CLI::App& app, ModelHints& hints);
CLI::Option* add_head_option(CLI::App& app, std::string& head);
void add_label_options(CLI::App& app, DataOptions& options);
void add_views(CLI::App& app, int& views);
void add_images(CLI::App& app, std::vector<std::string>& images);
CLI::Option* add_loss_network(CLI::App& app, std::string& network, std::string& layer,
                              const std::string& purpose);

/// What the command line needs to know of a command. Each has a file in the folder commands.
struct Command {
  /// It returns the program's exit status.
  using Run = std::function<int(const Session&)>;

  template <class Options>
  Command(const char* name, const char* purpose, const char* example,
          void (*add_options)(CLI::App&, Options&), int (*run)(const Session&, const Options&))
      : name(name), purpose(purpose), example(example), declare([=](CLI::App& app) -> Run {
          const auto options = std::make_shared<Options>();
          add_options(app, *options);
          return [=](const Session& session) { return run(session, *options); };
        }) {}

  const char* name;
  const char* purpose;
  const char* example;
  /// Adds the command's own options. Once they are parsed, the result runs the command.
  std::function<Run(CLI::App&)> declare;
};

void add_common_options(CLI::App& app, CommonOptions& options);

}  // namespace fovea::cli
