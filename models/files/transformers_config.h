// The config.json and preprocessor_config.json that the transformers library puts beside weights.
#pragma once

#include "models/files/foreign_weights.h"

namespace fovea {

constexpr const char* kPreprocessorFileName = "preprocessor_config.json";

bool is_transformers_config(const std::string& config);

/// Throws unless it is a ResNet that computes just what one of Fovea's does.
const Architecture& transformers_architecture(const std::string& config);

/// Empty if they have no names.
std::vector<std::string> transformers_classes(const std::string& config);

Preprocessing transformers_preprocessing(const std::string& preprocessor_config);

/// torchvision's name for a tensor of transformers' ResNet. Other names stay as they are.
std::string from_transformers_name(const std::string& name);

}  // namespace fovea
