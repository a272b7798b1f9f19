#include "models/architectures.h"

#include <algorithm>
#include <array>

#include "models/resnet.h"
#include "models/small_cnns.h"
#include "models/srgan.h"
#include "models/vgg.h"

namespace fovea {

std::span<const Architecture> architectures() {
  static constexpr std::array kAll{
      Architecture{"cnn9", 32, 10, cnn9},
      Architecture{"cnn18", 32, 10, cnn18},
      Architecture{"dog-cnn", 224, 133, dog_cnn},
      Architecture{"resnet18", 224, 1000, resnet18, "timm/resnet18.a1_in1k"},
      Architecture{"resnet34", 224, 1000, resnet34, "timm/resnet34.a1_in1k"},
      Architecture{"resnet50", 224, 1000, resnet50, "timm/resnet50.a1_in1k"},
      Architecture{"resnet101", 224, 1000, resnet101, "timm/resnet101.a1_in1k"},
      Architecture{"resnet152", 224, 1000, resnet152, "timm/resnet152.a1_in1k"},
      Architecture{"vgg16", 224, 1000, vgg16, "timm/vgg16.tv_in1k"},
      Architecture{"vgg19", 224, 1000, vgg19, "timm/vgg19.tv_in1k"},
      Architecture{"srresnet", 24, 0, [](const NetworkOptions&) { return srresnet(); }},
      Architecture{"srgan", 24, 0, [](const NetworkOptions&) { return srresnet(); }},
      Architecture{"discriminator", 96, 1, discriminator},
  };
  return kAll;
}

const Architecture* find_architecture(std::string_view name) {
  const auto found = std::ranges::find(architectures(), name, &Architecture::name);
  return found == architectures().end() ? nullptr : &*found;
}

std::string architecture_names() {
  std::string names;
  for (const Architecture& architecture : architectures()) {
    names += (names.empty() ? "" : ", ") + std::string(architecture.name);
  }
  return names;
}

}  // namespace fovea
