#include "kernels/cuda/tensor_list.cuh"
#include "kernels/ops/loss_scale/loss_scale.h"

namespace fovea::kernels::loss_scale_plain {
namespace {

struct Entry {
  const float* values;
  int64_t size;
};

__global__ void find_kernel(const __grid_constant__ TensorList<Entry> list, int32_t* flag) {
  const int place = list.find();
  const float* values = list.entries[place].values;
  bool all_finite = true;
  list.for_my_values(place, [&](int64_t i) { all_finite = isfinite(values[i]) && all_finite; });
  if (!all_finite) atomicOr(flag, 1);  // Unlike a sum of floats, this is the same in any order.
}

__global__ void adjust_kernel(float* scale, int32_t* good_steps, int32_t* flag) {
  AdjustLossScale::adjust(*scale, *good_steps, *flag);
}

void find(const FindOverflow& call, const Context& context) {
  std::vector<Entry> entries;
  entries.reserve(call.gradients.size());
  for (const Tensor& gradient : call.gradients)
    entries.push_back({gradient.data(), gradient.size()});
  TensorList<Entry>::over(entries, [&](const TensorList<Entry>& list, const Geometry& geometry) {
    int64_t values = 0;
    for (int i = 0; i < list.count; ++i) values += list.entries[i].size;
    launch(find_kernel, geometry, context.moving(4 * values), list, call.flag.data<int32_t>());
  });
}

void adjust(const AdjustLossScale& call, const Context& context) {
  launch(adjust_kernel, {1, 1}, context, call.scale.data(), call.good_steps.data<int32_t>(),
         call.flag.data<int32_t>());
}

const Row<FindOverflow> find_row({.name = "plain", .device = kThisDevice, .launch = find});
const Row<AdjustLossScale> adjust_row({.name = "plain", .device = kThisDevice, .launch = adjust});

}  // namespace
}  // namespace fovea::kernels::loss_scale_plain
