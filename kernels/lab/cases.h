// The calls behind each kind of layer, on random data.
#pragma once

#include "kernels/conv/conv.h"
#include "kernels/lab/rig.h"
#include "kernels/ops/pool/pool.h"

namespace fovea::kernels {

using Cases = std::vector<Case>;

Cases conv_cases(const std::string& layer, const ConvProblem& problem);
Cases batchnorm_cases(const std::string& layer, const Shape& input);
Cases max_pool_cases(const std::string& layer, const PoolProblem& problem);
Cases pixel_shuffle_cases(const std::string& layer, const Nhwc& deep, int64_t factor);
Cases dense_cases(const std::string& layer, int64_t batch, int64_t inputs, int64_t outputs);

}  // namespace fovea::kernels
