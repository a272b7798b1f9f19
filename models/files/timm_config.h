// The config.json that timm puts beside its weights.
#pragma once

#include <optional>

#include "models/files/foreign_weights.h"

namespace fovea {

/// Throws unless Fovea's network of that architecture computes just what timm's would.
ModelDescription parse_timm_config(const std::string& text);

/// The same for any architecture, which is left null. Empty if it states no preprocessing.
std::optional<ModelDescription> timm_inputs_and_classes(const std::string& text);

/// Whether it is some other program's config.json, with no preprocessing and no class names in
/// timm's form, that leaves the model a plain `architecture`. Throws if it asks for a variant.
bool adds_nothing_to(const Architecture& architecture, const std::string& text);

}  // namespace fovea
