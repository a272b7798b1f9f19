#pragma once

#include "models/onnx/import/file.h"

namespace fovea::onnx {

/// Exporters spell some layers as several nodes, such as SiLU as a Sigmoid and a Mul. This makes
/// each one node again, and drops the nodes that do nothing or that no output needs.
void simplify(File& file);

}  // namespace fovea::onnx
