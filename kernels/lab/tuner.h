// Decides what `fovea kernels --tune` saves.
#pragma once

#include <set>

#include "kernels/lab/measure.h"
#include "kernels/runtime/tuning.h"

namespace fovea::kernels {

struct TuningVerdict {
  std::string saved;   ///< A variant, or nothing.
  std::string reason;  ///< Why nothing is.
};

class Tuner {
 public:
  /// If it `pins`, a variant was named alone, and is saved whatever its speed.
  explicit Tuner(const Timer& timer, bool pins = false) : timer_(timer), pins_(pins) {}

  /// The fastest variant must be surely faster than the default. Tuning never makes a run depend on
  /// a vendor's library, or on atomics.
  TuningVerdict consider(const Case& one, Rig& rig, std::vector<Measurement> measurements);

  const std::vector<TunedChoice>& choices() const { return choices_; }

 private:
  Timer timer_;
  bool pins_;
  std::set<std::pair<std::string, std::string>> considered_;
  std::vector<TunedChoice> choices_;
};

}  // namespace fovea::kernels
