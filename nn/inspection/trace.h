#pragma once

#include "autograd/graph/recorder.h"
#include "nn/module.h"

namespace fovea {

struct TraceOptions {
  /// Otherwise ops run only if forward() asks for a value, so most traces need shapes alone.
  bool runs = false;
  bool fuses = false;  ///< Whether the ops that run are rewritten first.
};

/// Writes down one call of a module, in its present mode, on random inputs of these shapes. The
/// module's tensors are left as they were.
Trace trace(Module& module, const std::vector<Shape>& inputs, const TraceOptions& options = {});

/// The shape of its first output in evaluation mode.
Shape output_shape(Module& module, const Shape& input);

}  // namespace fovea
