#pragma once

#include <string>
#include <vector>
#include "data/progress.h"
#include "kernels/dispatch.h"

namespace fovea {

/// One launch, or the sum of several.
struct Launches {
  std::string layer;
  std::string_view op;
  std::string_view variant;
  kernels::Cost cost;
  double start = 0;  ///< In seconds from the start of the profile.
  double seconds = 0;
  int64_t count = 1;
};

/// Times every launch while it lives. It waits for the device around each, so on a GPU small
/// kernels look slower than they are in a replayed step.
class Profiler {
 public:
  Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  const std::vector<Launches>& launches() const { return launches_; }

  /// A row for each launch that a layer makes in a step, in order, summed over the equal steps.
  std::vector<Launches> by_layer(int steps) const { return summed(launches_.size() / steps); }
  /// A row for each op and variant.
  std::vector<Launches> by_variant() const { return summed(0); }

  /// In Chrome's trace event format, which Perfetto opens.
  std::string trace() const;

 private:
  void time(const kernels::VariantId& id, kernels::Cost cost, const std::function<void()>& launch);
  std::vector<Launches> summed(size_t launches_in_a_step) const;

  Stopwatch clock_;
  std::vector<Launches> launches_;
  bool is_timing_ = false;
};

}  // namespace fovea
