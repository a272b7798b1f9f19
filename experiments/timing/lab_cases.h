// Where the kernel lab's cases come from. `fovea kernels`, `inspect` and the benchmarks share them.
#pragma once

#include <optional>

#include "kernels/lab/cases.h"
#include "tensor/support/files.h"

namespace fovea {

struct CaseOptions {
  std::string ops = "conv";  ///< An op, the first words of some, or "all".
  Device device = Device::Cpu;
  int64_t batch = 16;  ///< These two are for an architecture.
  std::optional<Size2> image_size = {};
  std::vector<std::string> epilogue = {};  ///< For a shape's convolutions; see conv_cases().
  bool is_plain = false;                   ///< Take every call's epilogue off.
};

/// `subject` is a shape, which may have sweeps, or else an architecture or a workload. For those,
/// one step runs on the device, and its calls are the cases.
kernels::Cases cases_of(const std::string& subject, const CaseOptions& options);

/// A shape on each line, after an optional name. # starts a comment.
kernels::Cases cases_from_file(const Path& file, const CaseOptions& options);

}  // namespace fovea
