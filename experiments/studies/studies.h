// Three published experiments. Each returns its tables, and has a page in docs/experiments.
#pragma once

#include "experiments/studies/study.h"

namespace fovea {

struct Cifar10Options {
  bool is_long = false;  ///< 200 epochs instead of 30.
  bool is_fast = false;  ///< The eight-epoch method, in place of the tutorial.
};

std::vector<Table> cifar10_study(StudyOptions options, const Cifar10Options& own = {});

/// Models are named as load_trained() takes them.
struct DogAppOptions {
  Path faces = {};
  Path dogs = {};        ///< For the detectors. By default, 100 of the test photos.
  std::string vgg = {};  ///< By default vgg19, or vgg16 if that is refused for good.
  std::string resnet = "resnet50";
  Path cascade = {};
  /// Each gets a row of its own, frozen under a linear head. By default eleven modern ones, less
  /// those that the hub refuses for good.
  std::optional<std::vector<std::string>> backbones = {};
};

std::vector<Table> dog_app_study(StudyOptions options, const DogAppOptions& own = {});

struct SrClassifyOptions {
  std::string backbone = "resnet34";
  std::vector<std::string> upscalers = {"srresnet", "srgan"};
  bool fine_tune = false;
  int64_t seeds = 3;
  std::vector<double> rates = {};        ///< The grid. By default, one that suits the regime.
  std::vector<std::string> breeds = {};  ///< Whose PSNR and SSIM to list. By default, four.
};

std::vector<Table> sr_classify_study(StudyOptions options, SrClassifyOptions own = {});

}  // namespace fovea
