// The networks that have a name on the command line and in saved files. A program may define more.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "models/classifiers/head.h"

namespace fovea {

struct Architecture {
  std::string_view name;
  int64_t usual_size;     ///< The side of the images that it was designed for.
  int64_t usual_classes;  ///< For a summary with no data. 0 if it gives pictures, not classes.
  /// Null for a network that is known only as an object, or by its graph.
  Sequential (*build)(const NetworkOptions& options);
  std::string_view hub_weights = {};  ///< ORG/NAME of its default trained weights, if it has any.

  bool is_classifier() const { return usual_classes > 0; }
  bool is_built_in() const;
};

std::span<const Architecture> architectures();

/// Null if there is none of that name.
const Architecture* find_architecture(std::string_view name);

/// An architecture that has no `build`. It lives as long as the program.
const Architecture& own_architecture(const std::string& name, int64_t usual_size,
                                     int64_t usual_classes);

/// "cnn9, cnn18, ...", for messages.
std::string architecture_names();

}  // namespace fovea
