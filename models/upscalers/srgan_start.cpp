#include <algorithm>
#include "kernels/window.h"
#include "models/upscalers/srgan.h"

namespace fovea {
namespace {

/// A convolution's weights, on the CPU.
struct Filters {
  Filters(const NamedTensors& all, const std::string& layer)
      : weight(all.at(layer + ".weight")),
        bias(all.at(layer + ".bias")),
        sizes(kernels::image_sizes(layer, weight.shape())) {}

  std::span<float> of(int64_t output) {
    return weight.mutable_values().subspan(sizes.index(output, 0, 0, 0), sizes.index(1, 0, 0, 0));
  }

  /// From the middle of the window.
  float& at(int64_t output, int64_t down, int64_t across, int64_t input) {
    return weight.mutable_values()[sizes.index(output, sizes.height / 2 + down,
                                               sizes.width / 2 + across, input)];
  }

  void clear(int64_t output) {
    std::ranges::fill(of(output), 0.0F);
    bias.mutable_values()[output] = 0;
  }

  Tensor weight;
  Tensor bias;
  kernels::Nhwc sizes;
};

/// The four pixels of a square start with equal filters, so there is no checkerboard to unlearn.
void start_doubling(Filters filters) {
  for (int64_t output = 0; output < filters.sizes.batch; ++output) {
    if (output % 4 > 0) std::ranges::copy(filters.of(output - 1), filters.of(output).begin());
    filters.bias.mutable_values()[output] = 0;
    if (output / 4 >= 3) continue;
    filters.clear(output);
    filters.at(output, 0, 0, output / 4) = 1;
  }
}

/// A box as wide as the repeated pixels turns them into straight lines.
void start_output(Filters filters, int64_t scale) {
  for (float& value : filters.weight.mutable_values()) value /= 20;
  const auto share = [&](int64_t offset) {
    return (2 * std::abs(offset) == scale ? 0.5F : 1) / static_cast<float>(scale);
  };
  for (int64_t colour = 0; colour < 3; ++colour) {
    filters.bias.mutable_values()[colour] = -1;
    for (int64_t down = -scale / 2; down <= scale / 2; ++down) {
      for (int64_t across = -scale / 2; across <= scale / 2; ++across)
        filters.at(colour, down, across, colour) = 2 * share(down) * share(across);
    }
  }
}

}  // namespace

void start_as_interpolation(const Sequential& generator) {
  NamedTensors tensors = generator.live_tensors();
  for (auto& [name, tensor] : tensors) {
    if (name.ends_with(".bn.weight"))
      std::ranges::fill(tensor.mutable_values(), name == "trunk.bn.weight" ? 0.02F : 0.2F);
  }
  // The first three channels carry the colours all the way, being positive and so safe from PReLU.
  Filters stem(tensors, "stem.0");
  for (int64_t colour = 0; colour < 3; ++colour) {
    stem.clear(colour);
    stem.at(colour, 0, 0, colour) = 1;
  }
  const bool doubles_twice = tensors.contains("up2.0.weight");
  start_doubling({tensors, "up1.0"});
  if (doubles_twice) start_doubling({tensors, "up2.0"});
  start_output({tensors, "output"}, doubles_twice ? 4 : 2);
}

}  // namespace fovea
