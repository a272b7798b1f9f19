#include "data/loading/resident_images.h"

#include <cstring>

#include "data/prepare.h"
#include "kernels/dispatch.h"
#include "kernels/ops/gather_images/gather_images.h"

namespace fovea {

bool ResidentImages::suits(const Samples& samples, const Preprocessing& preprocessing,
                           Device device) {
  constexpr int64_t kMostBytes = int64_t{512} << 20;
  const auto has_bytes = [&](const Sample& sample) {
    return preprocessing.value_ranges.empty() || (sample.is_fitted && !sample.image->is_deep());
  };
  return device != Device::Cpu && !samples.front().features &&
         std::ranges::all_of(samples, has_bytes) &&
         std::ssize(samples) * element_count(preprocessing.batch_shape(1)) <= kMostBytes;
}

ResidentImages::ResidentImages(const Samples& samples, const Preprocessing& preprocessing,
                               Device device)
    : sizes_{std::ssize(samples), preprocessing.size.height, preprocessing.size.width,
             preprocessing.channels()} {
  const Tensor pixels =
      Tensor::zeros({kernels::ceil_div(sizes_.size(), 4)}, Device::Cpu, DType::I32);
  for (int64_t i = 0; i < sizes_.batch; ++i) {
    const Image image = fitted_image(samples[i], preprocessing);
    std::memcpy(pixels.raw_data() + sizes_.index(i, 0, 0, 0), image.pixels.data(),
                image.pixels.size());
  }
  std::vector<float> scale;
  std::vector<float> shift;
  for (int64_t c = 0; c < sizes_.channels; ++c) {
    scale.push_back(1 / (255 * preprocessing.deviation[c]));
    shift.push_back(-preprocessing.mean[c] / preprocessing.deviation[c]);
  }
  pixels_ = pixels.to(device);
  scale_ = Tensor::from(scale, {sizes_.channels}).to(device);
  shift_ = Tensor::from(shift, {sizes_.channels}).to(device);
}

Tensor ResidentImages::gather(const Tensor& picks, const Tensor& warps, bool reflects_edges) const {
  Tensor batch = warps.new_empty({picks.size(), sizes_.height, sizes_.width, sizes_.channels});
  kernels::run(
      kernels::GatherImages{sizes_, pixels_, picks, warps, scale_, shift_, batch, reflects_edges});
  return batch;
}

}  // namespace fovea
