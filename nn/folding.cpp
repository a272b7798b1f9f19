#include "nn/folding.h"

namespace fovea {

void FoldedConv::refresh(const Variable& conv_weight, const Variable& conv_bias,
                         const BatchNormTensors& norm, float epsilon, const Variable& prelu_slope) {
  std::vector<Source> sources;
  for (const Variable& source : {conv_weight, conv_bias, norm.weight, norm.bias, norm.running_mean,
                                 norm.running_variance, prelu_slope}) {
    if (source) sources.push_back({source.value(), source.value().version()});
  }
  if (sources == sources_) return;

  const NoGrad no_grad;
  const Variable scale = norm.weight / sqrt(norm.running_variance + epsilon);
  weight = conv_weight * reshape(scale, {-1, 1, 1, 1});
  bias = (conv_bias ? conv_bias - norm.running_mean : -norm.running_mean) * scale + norm.bias;
  if (prelu_slope) prelu = {static_cast<float>(prelu_slope.item())};
  sources_ = std::move(sources);
}

}  // namespace fovea
