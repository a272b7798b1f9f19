// Weights that PyTorch saved, with torchvision's names or timm's.
#pragma once

#include "models/classifier.h"

namespace fovea {

/// What must be known of a model besides its tensors.
struct ModelDescription {
  const Architecture* architecture;
  std::vector<std::string> classes;  ///< Empty if they have no names.
  Preprocessing preprocessing;
};

constexpr const char* kConfigFileName = "config.json";

/// The config.json that timm puts beside its weights.
ModelDescription parse_timm_config(const std::string& text);

/// For a bare file: torchvision's preprocessing for its architectures, else pixels from 0 to 1.
ModelDescription usual_description(const Architecture& architecture, const NamedTensors& tensors);

/// Renames timm's tensors, and drops the prefixes that PyTorch's wrappers add.
NamedTensors with_torchvision_names(const NamedTensors& tensors);

/// Finds the head and the number of classes from the tensors, and loads them all, or throws.
Classifier assemble_classifier(ModelDescription description, const NamedTensors& tensors);

}  // namespace fovea
