#pragma once

#include <optional>

#include "nn/module.h"

namespace fovea {

struct GraphDrawing {
  std::string dot;  ///< In Graphviz's language.
  int64_t ops;
  /// For backward, apart from parameters and buffers. Each tensor counts once.
  int64_t saved_bytes;
};

struct DrawingOptions {
  bool is_fused = false;  ///< Whether it shows the ops that really run, after the fusion rules.
  std::vector<Shape> more_inputs = {};
};

/// The graph of one forward pass in the model's present mode, with each op's shape and the tensors
/// that it saves for backward. With a `depth`, each module that far down is folded into one box.
GraphDrawing draw_graph(Module& model, const Shape& input, std::optional<int> depth = {},
                        const DrawingOptions& options = {});

}  // namespace fovea
