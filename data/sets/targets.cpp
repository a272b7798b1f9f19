#include "data/targets.h"

#include <algorithm>
#include <array>

#include "tensor/error.h"

namespace fovea {
namespace {

constexpr std::array<std::string_view, 4> kTaskNames{"classification", "multilabel", "regression",
                                                     "segmentation"};

}  // namespace

TaskKind task_named(const std::string& name) {
  const auto index = std::ranges::find(kTaskNames, name) - kTaskNames.begin();
  if (index == std::ssize(kTaskNames))
    fail("the task '{}' is not classification, multilabel, regression or segmentation", name);
  return static_cast<TaskKind>(index);
}

std::string_view to_string(TaskKind task) { return kTaskNames[static_cast<int>(task)]; }

std::vector<float> in_own_units(std::span<const float> outputs, const Targets& targets) {
  std::vector<float> numbers(outputs.begin(), outputs.end());
  for (size_t i = 0; i < targets.mean.size(); ++i)
    numbers[i] = numbers[i] * targets.deviation[i] + targets.mean[i];
  return numbers;
}

std::string mask_value_name(int32_t value) {
  return value < MaskCoding::kColour ? std::to_string(value)
                                     : fmt::format("#{:06x}", value - MaskCoding::kColour);
}

}  // namespace fovea
