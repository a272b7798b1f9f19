#include "models/architectures.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "models/classifiers/inception.h"
#include "models/classifiers/mobile.h"
#include "models/classifiers/resnet.h"
#include "models/classifiers/small_cnns.h"
#include "models/classifiers/vgg.h"
#include "models/graphs/graph_json.h"
#include "models/upscalers/srgan.h"

namespace fovea {
namespace {

template <int kLevel>
Sequential efficientnet_b(const NetworkOptions& options) {
  return efficientnet(kLevel, options);
}

}  // namespace

std::span<const Architecture> architectures() {
  static constexpr std::array kAll{
      Architecture{"cnn9", 32, 10, cnn9},
      Architecture{"cnn18", 32, 10, cnn18},
      Architecture{"dog-cnn", 224, 133, dog_cnn},
      Architecture{"airbench", 32, 10, airbench},
      Architecture{"resnet18", 224, 1000, resnet18, "timm/resnet18.a1_in1k"},
      Architecture{"resnet34", 224, 1000, resnet34, "timm/resnet34.a1_in1k"},
      Architecture{"resnet50", 224, 1000, resnet50, "timm/resnet50.a1_in1k"},
      Architecture{"resnet101", 224, 1000, resnet101, "timm/resnet101.a1_in1k"},
      Architecture{"resnet152", 224, 1000, resnet152, "timm/resnet152.a1_in1k"},
      Architecture{"wide-resnet50", 224, 1000, wide_resnet50, "timm/wide_resnet50_2.racm_in1k"},
      Architecture{"wide-resnet101", 224, 1000, wide_resnet101, "timm/wide_resnet101_2.tv2_in1k"},
      Architecture{"resnext50", 224, 1000, resnext50, "timm/resnext50_32x4d.a1h_in1k"},
      Architecture{"resnext101", 224, 1000, resnext101, "timm/resnext101_32x8d.tv2_in1k"},
      Architecture{"mobilenetv3", 224, 1000, mobilenetv3_large,
                   "timm/mobilenetv3_large_100.ra_in1k"},
      Architecture{"mobilenetv3-small", 224, 1000, mobilenetv3_small,
                   "timm/mobilenetv3_small_100.lamb_in1k"},
      Architecture{"efficientnet-b0", 224, 1000, efficientnet_b<0>, "timm/efficientnet_b0.ra_in1k"},
      Architecture{"efficientnet-b1", 224, 1000, efficientnet_b<1>, "timm/efficientnet_b1.ft_in1k"},
      Architecture{"efficientnet-b2", 256, 1000, efficientnet_b<2>, "timm/efficientnet_b2.ra_in1k"},
      Architecture{"efficientnet-b3", 288, 1000, efficientnet_b<3>,
                   "timm/efficientnet_b3.ra2_in1k"},
      Architecture{"efficientnet-b4", 320, 1000, efficientnet_b<4>,
                   "timm/efficientnet_b4.ra2_in1k"},
      Architecture{"inception-v3", 299, 1000, inception_v3, "timm/inception_v3.tv_in1k"},
      Architecture{"xception", 299, 1000, xception, "timm/legacy_xception.tf_in1k"},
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
