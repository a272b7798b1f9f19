// A graph has a number wherever the code had `x.dim(0)`. So the same code is traced twice, on
// inputs of two sizes, and whatever differs between the two graphs depends on the size.
#pragma once

#include "autograd/graph/recorder.h"

namespace fovea {

/// The first trace's graph, with its reshapes and slices made to follow their inputs' sizes.
/// Throws, naming the op, if the two traces differ in any other way.
Graph with_free_sizes(const Trace& trace, const Trace& other_size);

/// Such as "conv2d in layer1.0.conv1", for messages.
std::string describe(const GraphNode& node);

}  // namespace fovea
