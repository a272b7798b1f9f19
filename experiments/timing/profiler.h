#pragma once

#include <string>
#include <vector>
#include "data/support/progress.h"
#include "kernels/dispatch.h"
#include "kernels/emulator/emulator.h"

namespace fovea {

/// The kernels behind a call, which only the emulator counts. See emulator::LaunchNote.
struct KernelCounts {
  int64_t launches = 0;
  int64_t bytes = 0;
  int64_t touched_bytes = 0;
};

/// One call of an op, or the sum of several.
struct Launches {
  Launches& operator+=(const Launches& other);

  std::string layer;
  std::string_view op;
  std::string_view variant;
  fovea::kernels::Cost cost;
  double start = 0;  ///< In seconds from the start of the profile.
  double seconds = 0;
  int64_t count = 1;
  KernelCounts kernels = {};
  size_t used_bytes = 0;  ///< The most tensor memory in use meanwhile.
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
  const std::vector<kernels::emulator::LaunchNote>& notes() const { return notes_; }

  /// A row for each launch that a layer makes in a step, in order, summed over the equal steps.
  std::vector<Launches> by_layer(int steps) const { return summed(launches_.size() / steps); }
  /// A row for each op and variant.
  std::vector<Launches> by_variant() const { return summed(0); }
  Launches total() const;

  /// In Chrome's trace event format, which Perfetto opens.
  std::string trace() const;

 private:
  void time(const kernels::VariantId& id, kernels::Cost cost, const std::function<void()>& launch);
  void note_copy(size_t bytes);
  std::vector<Launches> summed(size_t launches_in_a_step) const;

  Stopwatch clock_;
  std::vector<Launches> launches_;
  std::vector<kernels::emulator::LaunchNote> notes_;
  bool is_timing_ = false;
};

}  // namespace fovea
