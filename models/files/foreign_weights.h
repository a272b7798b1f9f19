// Weights that PyTorch saved, with torchvision's names or timm's.
#pragma once

#include "models/classifier.h"
#include "tensor/safetensors.h"

namespace fovea {

/// What must be known of a model besides its tensors.
struct ModelDescription {
  const Architecture* architecture;
  std::vector<std::string> classes;  ///< Empty if they have no names.
  Preprocessing preprocessing;
};

constexpr const char* kConfigFileName = "config.json";
constexpr int64_t kMostClasses = 1'000'000;

/// From the config.json beside `file`, if that describes a model, and else from `architecture`.
ModelDescription describe_foreign(const Path& file, const NamedTensors& tensors,
                                  const Architecture* architecture);

/// Renames timm's tensors, and drops the prefixes that wrappers add.
NamedTensors with_torchvision_names(const NamedTensors& tensors);

enum class Headless : uint8_t { Refuse, Accept };

/// Finds the head and the number of classes from the tensors, and loads them all, or throws.
Classifier assemble_classifier(ModelDescription description, const NamedTensors& tensors,
                               Headless headless);

}  // namespace fovea
