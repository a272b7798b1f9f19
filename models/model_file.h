// model.safetensors: PyTorch's tensors, and metadata that describes the rest. See docs/models.md.
#pragma once

#include "models/classifier.h"
#include "models/upscaler.h"

namespace fovea {

constexpr int kModelFormatVersion = 2;
constexpr const char* kModelFileName = "model.safetensors";

/// Its architecture, classes and preprocessing.
std::map<std::string, std::string> metadata_of(const Classifier& classifier);

void save_classifier(const Path& file, const Classifier& classifier);

/// From a file, or from a folder that holds one. The network is on the CPU. A file that Fovea did
/// not save needs timm's config.json beside it, or else `architecture`.
Classifier load_classifier(const Path& file_or_folder, const Architecture* architecture = nullptr);
/// The same, but the file may lack a head. See load_backbone().
Classifier load_classifier_or_backbone(const Path& file_or_folder,
                                       const Architecture* architecture);

void save_upscaler(const Path& file, const Upscaler& upscaler, Stored stored = Stored::Exactly);
Upscaler load_upscaler(const Path& file_or_folder, const Architecture* architecture = nullptr);

/// Whether Fovea saved it as a model that gives pictures. It reads only the header.
bool holds_upscaler(const Path& file_or_folder);

}  // namespace fovea
