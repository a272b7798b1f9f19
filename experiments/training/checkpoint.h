#pragma once

#include "nn/module.h"
#include "nn/optimizer.h"

namespace fovea {

constexpr int kCheckpointFormatVersion = 2;
constexpr const char* kCheckpointFileName = "checkpoint.safetensors";

/// What a run must keep the same, by the names that a user would know.
using Settings = std::map<std::string, std::string>;

/// All that a run needs to go on to the same bits. Random draws and the schedule need no state of
/// their own, as they follow from the seed and the step. See docs/training.md for the file.
class Checkpoint {
 public:
  static Checkpoint load(const Path& file);
  void save(const Path& file) const;

  /// These keep the tensors themselves, so save before the next step. A weight that is not finite
  /// is an error, as is one that differs among the ranks.
  void keep(const std::string& name, const Module& module);
  void keep(const std::string& name, const Optimizer& optimizer) { keep(name, optimizer.state()); }
  void keep(const std::string& name, const NamedTensors& tensors);

  void restore(const std::string& name, const Module& module) const;
  void restore(const std::string& name, Optimizer& optimizer) const {
    optimizer.load_state(tensors(name));
  }
  NamedTensors tensors(const std::string& name) const;

  /// A run keeps the version that it began with,
  /// as that also says how it reads and splits its data.
  int version = kCheckpointFormatVersion;
  int64_t steps = 0;
  Settings settings;
  std::string arithmetic;  ///< The machine and options on which the bits depend.
  std::string metrics;     ///< metrics.csv so far.

 private:
  NamedTensors tensors_;
};

/// The version, device and switches on which a result's bits depend.
std::string describe_arithmetic(Device device);

/// A step's loss comes before its update, so the last update before saving is checked only by this.
void check_weights_are_finite(const Module& network, int64_t steps);

}  // namespace fovea
