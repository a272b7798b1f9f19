// Layers with three inputs or three outputs. They run rung 5's kernels on a rearranged problem.
//
// A chunk of 8 channels would hold only 3 inputs, and a tile of 32 columns only 3 outputs. So the
// columns of the filter move into whichever side is short:
//
//   few_inputs   Each pixel is packed with all the neighbours that a row of the filter covers.
//                A 7x7 stem becomes 7x1 over 21 channels, of 32.
//   few_outputs  Each column of the filter gets outputs of its own, which are then shifted and
//                added. A 9x9 layer becomes 9x1 with 27 outputs, of 32.
//
// The data gradient of one kind is a correlation of the other.
#include "kernels/conv/cuda/tensor/rung.cuh"

namespace fovea::kernels {
namespace {

TensorCorePasses few_inputs() { return TensorCorePasses(pipelined_kernels(), Fold::IntoInputs); }
TensorCorePasses few_outputs() { return TensorCorePasses(pipelined_kernels(), Fold::IntoOutputs); }

const TensorCoreRows<few_inputs> few_input_rows("few_inputs", 8);
const TensorCoreRows<few_outputs> few_output_rows("few_outputs", 8);

}  // namespace
}  // namespace fovea::kernels
