#include "kernels/cpu/targets.h"

#include <fmt/ranges.h>

#include "tensor/error.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/targets.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

namespace fovea::kernels::HWY_NAMESPACE {
namespace {

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(target_name);

/// Asked only once, because asking makes Highway go back to the best, even if that is disabled.
const std::vector<int64_t>& runnable_targets() {
  static const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

}  // namespace

std::vector<std::string> vector_targets() {
  std::vector<std::string> names;
  for (const int64_t target : runnable_targets()) names.emplace_back(hwy::TargetName(target));
  return names;
}

// It is dispatched like a kernel, so it tells what the kernels really run.
std::string current_vector_target() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

void use_vector_target(std::string_view name) {
  for (const int64_t target : runnable_targets()) {
    // Better targets have lower bits.
    if (name == hwy::TargetName(target)) return hwy::DisableTargets(target - 1);
  }
  fail("this CPU has no vector target '{}': choose from {}", name,
       fmt::join(vector_targets(), ", "));
}

}  // namespace fovea::kernels
#endif
