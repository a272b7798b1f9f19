// cuDNN's backend API for one pass of a convolution, with nothing fused.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/conv/conv.h"

namespace fovea::kernels::cudnn {

enum class Pass : uint8_t { Forward, DataGradient, WeightGradient };

/// One engine, set up for one problem.
struct Plan {
  std::vector<std::shared_ptr<void>> descriptors;  ///< The plan's own is the last.
  int64_t workspace_bytes;
  int64_t engine;
};

/// The three tensors, or their gradients, NHWC and in the problem's precision.
struct Buffers {
  void* x;
  void* w;
  void* y;
  void* workspace;
};

bool is_available();
std::string version();

/// Builds the pass's description, which takes no GPU. Throws if cuDNN refuses it.
void check_description(Pass pass, const ConvProblem& problem);

/// The problem, and those with more channels that may be faster: eights suit most engines, and the
/// best for a network's first layer want four inputs.
std::vector<ConvProblem> paddings_of(const ConvProblem& problem);

/// The engines that cuDNN's heuristics offer, leaving out any that is less exact than the
/// precision. They are for this GPU, or with no GPU for a `card` that is described in cuDNN's JSON.
std::vector<Plan> candidate_plans(Pass pass, const ConvProblem& problem,
                                  const std::string& card = "");
/// From cuDNN 9.8 on.
bool can_plan_without_gpu();

[[noreturn]] void fail_without_plan(const ConvProblem& problem);

void execute(const Plan& plan, const Buffers& buffers, Stream stream);

}  // namespace fovea::kernels::cudnn
