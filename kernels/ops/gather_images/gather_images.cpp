#include "kernels/ops/gather_images/gather_images.h"

#include "kernels/example.h"

namespace fovea::kernels {
namespace {

template <class T>
void gather(const GatherImages& call) {
  const GatherView<T> view(call);
  for (int64_t pixel = 0; pixel < view.pixels(); ++pixel) view.write_pixel(pixel);
}

// Training on the CPU leaves this work to the loader's threads.
const Row<GatherImages> gather_row({.name = "plain",
                                    .launch = [](const GatherImages& call, const Context&) {
                                      gather<float>(call);
                                    }});

}  // namespace

void GatherImages::reference() const { gather<double>(*this); }

GatherImages GatherImages::example(Example& draw) {
  const Nhwc images{5, draw.size(17), draw.size(17), draw.pick({1, 3})};
  const int64_t batch = draw.integer(1, 4);
  // In eighths, so that positions are exact in either precision.
  Tensor warps = Tensor::empty({batch, Warp<float>::kValues});
  for (float& value : warps.mutable_values()) value = static_cast<float>(draw.integer(-6, 12)) / 8;
  return {images,
          draw.uniform_tensor({ceil_div(images.size(), 4)}, -2e9, 2e9).to(DType::I32),
          draw.uniform_tensor({batch}, 0, 4.9).to(DType::I32),
          warps,
          draw.input({images.channels}),
          draw.input({images.channels}),
          Example::blank({batch, images.height, images.width, images.channels}),
          draw.number() % 2 == 1};
}

}  // namespace fovea::kernels
