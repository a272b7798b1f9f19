// The 1,000 classes of ImageNet (ILSVRC 2012), in the order of pretrained networks' outputs.
#pragma once

#include <string>
#include <vector>

#include "data/loading/preprocessing.h"

namespace fovea {

constexpr int64_t kFirstImageNetDog = 151;  // Chihuahua
constexpr int64_t kLastImageNetDog = 268;   // Mexican hairless

const std::vector<std::string>& imagenet_classes();

/// The class that a folder such as "n02085620", "n02085620-Chihuahua" or "golden_retriever" stands
/// for. Any other name comes back as it is.
std::string imagenet_name(const std::string& folder_name);

/// "n02085782-Japanese_spaniel" and "091.Japanese_chin" without their numbers and underscores.
std::string readable_name(const std::string& class_name);

/// What torchvision's ImageNet weights take.
Preprocessing imagenet_preprocessing();

}  // namespace fovea
