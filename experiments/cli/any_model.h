#pragma once

#include <variant>

#include "experiments/cli/options.h"
#include "models/model_file.h"

namespace fovea::cli {

struct SummaryOptions {
  std::string model;
  ModelHints hints;
  std::string head = "linear";
  std::optional<int64_t> classes;
  std::optional<Size2> image_size;
};

void add_summary_options(CLI::App& app, SummaryOptions& options);

/// For the commands that take a classifier or an upscaler alike.
using AnyModel = std::variant<Classifier, Upscaler>;

/// Never with random weights.
AnyModel load_any_model(const std::string& model, const ModelHints& hints);

inline Sequential& network_of(AnyModel& model) {
  return std::visit([](auto& either) -> Sequential& { return either.network; }, model);
}

/// Where only the layers matter, a bare name stands for fresh weights.
LoadedNetwork open_network(const SummaryOptions& options);

/// Those after the first.
inline std::vector<Shape> more_inputs(const LoadedNetwork& network) {
  return {network.inputs.begin() + 1, network.inputs.end()};
}

}  // namespace fovea::cli
