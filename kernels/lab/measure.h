#pragma once

#include "kernels/lab/rig.h"
#include "kernels/runtime/card.h"
#include "kernels/runtime/precision.h"
#include "tensor/memory/recording.h"

namespace fovea::kernels {

/// Enough launches of a rig's variant to be worth timing at once. On a GPU they are one graph, so
/// that the host's cost of launching is left out.
class Round {
 public:
  /// Selects the variant, and warms it up. If `is_cold`, each run is one launch, after other data
  /// has pushed its own out of every cache.
  Round(Rig& rig, const Contender& contender, bool is_cold = false);

  /// Runs them and waits. Returns the seconds for each.
  double run();

 private:
  Device device_;
  int launches_;
  Replayed replayed_;
  Tensor other_data_;
};

struct Measurement {
  Contender contender;
  std::string failure = {};  ///< If it is not empty, there are no times.
  double error = 0;          ///< The worse of before and after the timed loop.
  double median_ms = 0;
  double spread = 0;  ///< From the first quartile to the third, over the median.
  double noise = 0;   ///< The median's standard error, over the median.
  int64_t workspace_bytes = 0;
  std::string detail = {};
  KernelResources resources = {};  ///< Of its largest CUDA kernel.
};

/// Why the outputs are wrong; empty if they are right.
std::string check_outputs(Rig& rig, const Contender& contender, double& worst_error);

/// For after a variant has been timed. It must still be right, on new inputs at the same addresses,
/// and must not take far longer on them. Returns why it fails, or nothing.
std::string check_after_timing(Rig& rig, const Contender& contender, double timed_seconds,
                               double& worst_error);

struct Timer {
  double seconds = 0.1;  ///< At least, and up to ten times that until the noise is under 1%.
  bool is_cold = false;
};

/// Checks the variant, times it, and checks it again. A vendor's library is timed without the
/// launches that convert for it, and any other variant with all of its own.
Measurement measure(Rig& rig, const Contender& contender, const Timer& timer);

/// Times two variants by turns, so that a machine whose speed drifts treats them alike. The first
/// must win nearly every turn, and by 3% in the median.
bool is_surely_faster(Rig& rig, const Contender& challenger, const Contender& holder,
                      const Timer& timer);

/// What the device was measured to do at best.
struct Roofline {
  /// The least time that a call could take.
  double floor_ms(Cost cost) const;

  double flops_per_second;
  double bytes_per_second;
};

Roofline measure_roofline(Device device, Precision precision);

/// Multiply-adds on registers alone. It is no op of any model, but has a table so that each device
/// can supply its own.
struct PeakLoop {
  static constexpr const char* kName = "peak_loop";

  Precision precision;
  int iterations;
  float* sink;     ///< Where results could go, so that the compiler keeps the work.
  int64_t* flops;  ///< On the host. The variant says here how many it does.
};

}  // namespace fovea::kernels
