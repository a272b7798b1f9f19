// The graph in a model file: a description in the metadata, and its constants among the tensors.
#pragma once

#include "models/graphs/description.h"
#include "models/graphs/graph_memo.h"

namespace fovea {

/// How to make sure, before a file is written, that its graph can be built again.
enum class Verify : uint8_t { No, AsSequential, AsModule };

/// Adds the network's graph to a file that holds its state_dict(). If the network cannot be written
/// down, the file gets the reason instead.
void store_graph(TensorFile& contents, const Module& network, const std::vector<Shape>& inputs,
                 GraphMemo& memo, Verify verify);

/// Throws, with the file's reason, if it has no graph.
NetworkDescription stored_graph(const TensorFile& contents);

/// The tensors without the graph's constants, for load_state_dict().
NamedTensors stored_weights(const TensorFile& contents);

}  // namespace fovea
