// Weights that PyTorch saved, with the names of torchvision, timm or transformers.
#pragma once

#include "models/classifier.h"
#include "tensor/safetensors.h"

namespace fovea {

/// What must be known of a model besides its tensors.
struct ModelDescription {
  const Architecture* architecture;
  std::vector<std::string> classes;  ///< Empty if they have no names.
  Preprocessing preprocessing;
  Targets targets = {};
};

constexpr const char* kConfigFileName = "config.json";
/// What a folder or a repository may call its weights, in the order that they are looked for.
constexpr const char* kWeightsFileNames[] = {"model.safetensors", "pytorch_model.bin", "model.pth"};
constexpr int64_t kMostClasses = 1'000'000;

/// "0", "1" and so on, for classes that have no names.
std::vector<std::string> numbered_classes(int64_t count);

/// From the config.json beside `file`, if that describes a model, and else from `architecture`.
ModelDescription describe_foreign(const Path& file, const NamedTensors& tensors,
                                  const Architecture* architecture);

/// Renames the tensors of timm and transformers, and drops the prefixes that wrappers add.
NamedTensors with_torchvision_names(const NamedTensors& tensors);

/// The classes and preprocessing that metadata_of() wrote, with a null architecture.
ModelDescription described_by(const std::map<std::string, std::string>& metadata);

enum class Headless : uint8_t { Refuse, Accept };

/// Finds the head and the number of classes from the tensors, and loads them all, or throws.
Classifier assemble_classifier(ModelDescription description, const NamedTensors& tensors,
                               Headless headless);

}  // namespace fovea
