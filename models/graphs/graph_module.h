// Builds ordinary modules from a description. They have the names, types and tensors of those that
// were described, and their forward() interprets the graph.
#pragma once

#include "models/graphs/description.h"

namespace fovea {

/// `tensors` are as state_dict() gives them. Both functions throw unless the graphs' shapes go
/// together, and stay within the limits of docs/models.md.
std::unique_ptr<Module> build_network(const NetworkDescription& description,
                                      const NamedTensors& tensors);

/// For a network that was a Sequential, so that its parts can be run, frozen and replaced one by
/// one.
Sequential build_sequential(const NetworkDescription& description, const NamedTensors& tensors);

}  // namespace fovea
