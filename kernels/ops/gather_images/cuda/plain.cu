// A thread for each pixel of the batch.
#include "kernels/cuda/launch.cuh"
#include "kernels/ops/gather_images/gather_images.h"

namespace fovea::kernels::gather_images_plain {
namespace {

__global__ void gather_kernel(GatherView<float> view) {
  if (thread_item() < view.pixels()) view.write_pixel(thread_item());
}

void gather(const GatherImages& call, const Context& context) {
  const GatherView<float> view(call);
  launch(gather_kernel, thread_each(view.pixels()), context, view);
}

const Row<GatherImages> row({.name = "plain", .device = kThisDevice, .launch = gather});

}  // namespace
}  // namespace fovea::kernels::gather_images_plain
