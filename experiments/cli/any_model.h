#pragma once

#include <variant>

#include "experiments/cli/commands.h"
#include "models/upscaler.h"

namespace fovea::cli {

/// For the commands that take a classifier or an upscaler alike.
using AnyModel = std::variant<Classifier, Upscaler>;

/// Never with random weights.
AnyModel load_any_model(const std::string& model, const std::string& architecture);

inline Sequential& network_of(AnyModel& model) {
  return std::visit([](auto& either) -> Sequential& { return either.network; }, model);
}

struct ShapedNetwork {
  std::string_view architecture;
  Sequential network;
  Shape input;  ///< For a batch of one.
};

/// Where only the layers matter, a bare name stands for fresh weights.
ShapedNetwork open_network(const SummaryOptions& options);

}  // namespace fovea::cli
