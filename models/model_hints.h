#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/loading/preprocessing.h"

namespace fovea {

/// What a user knows of a model that its file does not say. It overrides what the file does say.
struct ModelHints {
  ModelHints(std::string architecture = "") : architecture(std::move(architecture)) {}
  ModelHints(const char* architecture) : architecture(architecture) {}

  /// These throw if the hints do not suit the model's channels or its number of classes.
  void apply_to(Preprocessing& preprocessing) const;
  void apply_to(std::vector<std::string>& classes) const;

  std::string architecture;
  /// Of pixels from 0 to 1: one value, or one for each channel. Give both or neither.
  std::vector<float> mean;
  std::vector<float> deviation;
  std::optional<Size2> size;
  std::optional<double> crop_fraction;
  /// A text file with a name on each line, or "imagenet".
  std::string class_names;
};

}  // namespace fovea
