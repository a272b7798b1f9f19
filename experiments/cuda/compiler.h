// Compiles CUDA for the emulator with the host's g++, and runs the result.
#pragma once

#include <optional>

#include "experiments/cuda/process.h"
#include "kernels/toolkit/findings.h"
#include "tensor/error.h"

namespace fovea::cuda {

/// The fault of the program's author. The message is one line.
class CompileError : public Error {
 public:
  explicit CompileError(const std::string& message, std::string log = "")
      : Error(message), log(std::move(log)) {}

  std::string log;  ///< What the compiler printed, unless the message says it all.
};

enum class Language : uint8_t {
  Cuda,
  Cpp,
  CppWithFovea,  ///< It may use the tensors, autograd and modules.
  ForGpu,        ///< A kernel in Fovea's dialect, which nvcc compiles.
};

struct Compiler {
  /// `scratch` is a folder for files on the way. These throw a CompileError.
  void compile(const Path& source, const Path& object, const Path& scratch) const;
  void link(const std::vector<Path>& objects, const Path& program, const Path& scratch) const;
  /// A shared library that finds Fovea's functions in the program that loads it.
  void make_module(const Path& source, const Path& module, const Path& scratch) const;

  Language language = Language::Cuda;
  std::string card = "sm_80";
  Words flags = {};
  /// Its folder and its limits serve every step.
  Process conditions = {};
};

/// lib/fovea, of the build folder or of the installed package.
Path toolkit_folder();
/// From a file there, in which the build has written a flag on each line.
Words flags_in(const char* name);

struct Outcome {
  Ending ending;
  /// Nothing if the program ended before it could say.
  std::optional<toolkit::Findings> findings;
};

/// `process.seconds` limits the whole program, which gets a moment more to say where it stands.
Outcome run_emulated(Process process, bool inspect, const Path& scratch);

}  // namespace fovea::cuda
