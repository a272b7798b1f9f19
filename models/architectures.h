// The networks that have a name on the command line and in saved files.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "models/head.h"

namespace fovea {

struct Architecture {
  std::string_view name;
  int64_t usual_size;     ///< The side of the images that it was designed for.
  int64_t usual_classes;  ///< For a summary with no data. 0 if it gives pictures, not classes.
  Sequential (*build)(const NetworkOptions& options);
  std::string_view hub_weights = {};  ///< ORG/NAME of its default trained weights, if it has any.

  bool is_classifier() const { return usual_classes > 0; }
};

std::span<const Architecture> architectures();

/// Null if there is none of that name.
const Architecture* find_architecture(std::string_view name);

/// "cnn9, cnn18, ...", for messages.
std::string architecture_names();

}  // namespace fovea
