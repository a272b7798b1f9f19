// Stands in for card.gpu.cu in a build without the CUDA toolkit.
#include "kernels/runtime/card.h"
#include "tensor/error.h"

namespace fovea::kernels {

Card query_card() { fail("this build has no CUDA"); }

}  // namespace fovea::kernels
