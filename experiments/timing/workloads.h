// The reference workloads of `fovea bench`, on random data. See docs/performance.md.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "kernels/window.h"
#include "nn/module.h"
#include "tensor/device.h"

namespace fovea {

enum class Work : uint8_t {
  Train,          ///< Forward, loss, backward and Adam.
  Infer,          ///< Forward, in evaluation mode.
  InferFeatures,  ///< The same, through only the network's first part.
};

struct Workload {
  std::string_view name;
  std::string_view architecture;
  int64_t batch;
  Size2 size;
  Work work = Work::Train;
  int64_t channels = 3;
};

/// The nine reference workloads.
std::span<const Workload> workloads();

/// One of those, or train-MODEL or infer-MODEL for any architecture or saved model, with a batch of
/// 16 or of 1 at its usual size. The result points into `name`.
Workload find_workload(std::string_view name);
bool is_workload_name(std::string_view name);

/// Makes random data for the network, and returns a function that queues one step. `inputs` are for
/// a network that takes other inputs than the workload's images.
std::function<void()> make_step(const Workload& workload, std::shared_ptr<Module> model,
                                Device device, std::vector<Shape> inputs = {});

/// The second is where a GPU records it.
constexpr int kWarmUpSteps = 2;

struct Timing {
  double median_ms;
  double min_ms;
};

/// Times `steps` steps, one at a time, after warming up. A `size` replaces that of the workload's
/// images, or of a saved model's.
Timing time_workload(const Workload& workload, Device device, int steps,
                     std::optional<Size2> size = {});

}  // namespace fovea
