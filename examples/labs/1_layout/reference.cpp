// What the answers are compared with.
#include "kernels/copy/copy.h"
#include "lab.h"

namespace fovea::labs {

Tensor to_channels_last(const Tensor& nchw) { return kernels::permute(nchw, {0, 2, 3, 1}); }

}  // namespace fovea::labs
