// Every parameter in one launch. Most are tiny, and a launch for each would cost more than its
// work. It writes the weights' rounded copies too, so that no convolution has to convert them.
#include "kernels/cuda/ptx.cuh"
#include "kernels/cuda/tensor_list.cuh"
#include "kernels/ops/optimizer/optimizer.h"

namespace fovea::kernels::optimizer_one_launch {
namespace {

struct Entry {
  const float* gradient;
  float* parameter;
  float* mean;
  float* square;
  void* rounded;
  int64_t size;
  int number;
  DType rounded_type;
};

__device__ void store_rounded(const Entry& entry, int64_t i, float value) {
  if (entry.rounded_type == DType::BF16) static_cast<BF16*>(entry.rounded)[i] = value;
  if (entry.rounded_type == DType::F16) static_cast<F16*>(entry.rounded)[i] = value;
  if (entry.rounded_type == DType::F32)
    static_cast<unsigned*>(entry.rounded)[i] = ptx::round_to_tf32(__float_as_uint(value));
}

struct Settings {
  UpdateRule rule;
  const float* learning_rate;
  const int64_t* steps;
  const float* loss_scale;
  const int32_t* unless;
};

__global__ void step_kernel(Settings settings, const __grid_constant__ TensorList<Entry> list) {
  if (settings.unless != nullptr && *settings.unless != 0) return;
  const int place = list.find();
  const Entry entry = list.entries[place];
  const UpdateRule rule = settings.rule;
  const bool is_adamw = rule.kind == UpdateKind::AdamW;
  const bool is_adam = is_adamw || rule.kind == UpdateKind::Adam;
  const float rate = *settings.learning_rate;
  const float unscale = settings.loss_scale != nullptr ? 1 / *settings.loss_scale : 1;
  const float mean_scale =
      is_adam ? 1 / bias_correction(rule.momentum, settings.steps[entry.number]) : 1;
  const float square_scale =
      is_adam ? 1 / bias_correction(rule.square_decay, settings.steps[entry.number]) : 1;

  list.for_my_values(place, [&](int64_t i) {
    const float p = entry.parameter[i];
    const float g = entry.gradient[i] * unscale + (is_adamw ? 0 : rule.weight_decay * p);
    float direction = g;
    if (entry.mean != nullptr) {
      direction = rule.momentum * entry.mean[i] + (is_adam ? 1 - rule.momentum : 1) * g;
      entry.mean[i] = direction;
      if (rule.is_nesterov) direction = g + rule.momentum * direction;
    }
    if (entry.square != nullptr) {
      const float v = rule.square_decay * entry.square[i] + (1 - rule.square_decay) * g * g;
      entry.square[i] = v;
      direction /= sqrtf(v * square_scale) + rule.epsilon;
    }
    const float updated =
        p * (is_adamw ? 1 - rate * rule.weight_decay : 1) - rate * mean_scale * direction;
    entry.parameter[i] = updated;
    if (entry.rounded != nullptr) store_rounded(entry, i, updated);
  });
}

/// The gradient is read, the copy written, and the rest both.
int64_t bytes_of(const Entry& entry) {
  const int64_t updated = 1 + (entry.mean != nullptr ? 1 : 0) + (entry.square != nullptr ? 1 : 0);
  const int64_t rounded = entry.rounded != nullptr ? size_of(entry.rounded_type) : 0;
  return entry.size * (4 + 8 * updated + rounded);
}

void step(const OptimizerStep& call, const Context& context) {
  std::vector<Entry> entries;
  entries.reserve(call.slots.size());
  for (const OptimizerStep::Slot& slot : call.slots) {
    entries.push_back({slot.gradient.data(), slot.parameter.data(), slot.mean.data(),
                       slot.square.data(), slot.rounded ? slot.rounded.raw_data() : nullptr,
                       slot.parameter.size(), slot.number, slot.rounded.dtype()});
  }
  const Settings settings{call.rule, call.learning_rate.data(), call.steps.data<int64_t>(),
                          call.loss_scale.data(), call.unless.data<int32_t>()};
  TensorList<Entry>::over(entries, [&](const TensorList<Entry>& list, const Geometry& geometry) {
    int64_t bytes = 0;
    for (int i = 0; i < list.count; ++i) bytes += bytes_of(list.entries[i]);
    launch(step_kernel, geometry, context.moving(bytes), settings, list);
  });
}

const Row<OptimizerStep> row({.name = "one_launch",
                              .device = kThisDevice,
                              .launch = step,
                              .takes_16_bits = true,
                              .fuses_on_request = FusesRoundedCopy});

}  // namespace
}  // namespace fovea::kernels::optimizer_one_launch
