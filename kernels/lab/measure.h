#pragma once

#include "kernels/lab/rig.h"
#include "kernels/runtime/precision.h"
#include "tensor/memory/recording.h"

namespace fovea::kernels {

/// Enough launches of a rig's variant to be worth timing at once. On a GPU they are one graph, so
/// that the host's cost of launching is left out.
class Round {
 public:
  /// Selects the variant, and warms it up.
  Round(Rig& rig, const Contender& contender);

  /// Runs them and waits. Returns the seconds for each.
  double run();

 private:
  Device device_;
  int launches_;
  Replayed replayed_;
};

struct Measurement {
  Contender contender;
  std::string failure = {};  ///< If it is not empty, there are no times.
  double error = 0;          ///< The worse of before and after the timed loop.
  double median_ms = 0;
  double spread = 0;  ///< From the first quartile to the third, over the median.
  int64_t workspace_bytes = 0;
  std::string detail = {};
};

/// Why the outputs are wrong; empty if they are right.
std::string check_outputs(const Rig& rig, const Contender& contender, double& worst_error);

/// Checks the variant, times it for about so long, and checks it again. A vendor's library is
/// timed without the launches that convert for it, and any other variant with all of its own.
Measurement measure(Rig& rig, const Contender& contender, double seconds);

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
