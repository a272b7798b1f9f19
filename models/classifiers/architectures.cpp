#include "models/architectures.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "models/classifiers/resnet.h"
#include "models/classifiers/small_cnns.h"
#include "models/classifiers/vgg.h"
#include "models/graphs/graph_json.h"
#include "models/upscalers/srgan.h"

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

bool Architecture::is_built_in() const { return find_architecture(name) == this; }

const Architecture& own_architecture(const std::string& name, int64_t usual_size,
                                     int64_t usual_classes) {
  static std::map<std::tuple<std::string, int64_t, int64_t>, Architecture> all;
  auto& [key, architecture] =
      *all.try_emplace({checked_name(name), usual_size, usual_classes}).first;
  return architecture = {std::get<std::string>(key), usual_size, usual_classes, nullptr};
}

std::string architecture_names() {
  std::string names;
  for (const Architecture& architecture : architectures()) {
    names += (names.empty() ? "" : ", ") + std::string(architecture.name);
  }
  return names;
}

}  // namespace fovea
