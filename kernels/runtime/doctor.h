// Checks a device's kernels against the reference.
#pragma once

#include <set>

#include "kernels/runtime/catalogue.h"
#include "tensor/support/files.h"

namespace fovea::kernels {

constexpr int kQuickExamples = 12;
constexpr int kFullExamples = 80;

struct Diagnosis {
  int examples = 0;  ///< How many the variant supported.
  std::set<DType> storage_types;
  double worst_error = 0;
  std::string failure;  ///< The first one, with its example's number. Empty if all passed.
};

Diagnosis diagnose(const VariantEntry& variant, int examples);

/// After a stray access a GPU refuses all further work, and every later variant would be blamed.
/// This throws then, naming the one that failed.
void check_device_survived(const VariantId& id, const std::string& failure);

/// Runs the quick check, unless a note in `folder` says that this build has passed it on this
/// device. A variant that fails is banned with a warning, and is checked again by the next run.
void vet_device(Device device, const Path& folder);

/// Dispatch calls this before any kernel runs on a GPU, and Recording before it begins.
void vet_gpu_once();

}  // namespace fovea::kernels
