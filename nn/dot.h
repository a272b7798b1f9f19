#pragma once

#include <optional>

#include "nn/module.h"

namespace fovea {

struct GraphDrawing {
  std::string dot;  ///< In Graphviz's language.
  int64_t ops;
  int64_t
      saved_bytes;  ///< For backward, apart from parameters and buffers. Each tensor counts once.
};

/// The autograd graph of one forward pass in the model's present mode, with each op's shape and the
/// tensors that it saves. With a `depth`, each module that far down is folded into one box.
GraphDrawing draw_graph(Module& model, const Shape& input, std::optional<int> depth = {});

}  // namespace fovea
