// Field numbers and codes, from onnx.proto.
#pragma once

#include <cstdint>

namespace fovea::onnx {

struct ModelFields {
  static constexpr int kIrVersion = 1, kProducer = 2, kGraph = 7, kOpset = 8, kMetadata = 14;
  static constexpr int kOpsetDomain = 1, kOpsetVersion = 2, kKey = 1, kValue = 2;
};

struct GraphFields {
  static constexpr int kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12;
};

struct NodeFields {
  static constexpr int kInput = 1, kOutput = 2, kName = 3, kType = 4, kAttribute = 5, kDomain = 7;
};

struct AttributeFields {
  static constexpr int kName = 1, kFloat = 2, kInteger = 3, kText = 4, kTensor = 5, kFloats = 7,
                       kIntegers = 8, kType = 20;
  static constexpr int kIsFloat = 1, kIsInteger = 2, kIsText = 3, kIsIntegers = 7;
};

struct TensorFields {
  static constexpr int kSizes = 1, kType = 2, kFloats = 4, kInt32s = 5, kInt64s = 7, kName = 8,
                       kBytes = 9, kDoubles = 10, kExternal = 13;
  static constexpr int kIsFloat = 1, kIsByte = 2, kIsSignedByte = 3, kIsInt32 = 6, kIsInteger = 7,
                       kIsBool = 9, kIsHalf = 10, kIsDouble = 11, kIsBfloat = 16;

  static constexpr bool is_floating(int64_t type) {
    return type == kIsFloat || type == kIsHalf || type == kIsDouble || type == kIsBfloat;
  }
};

struct ValueInfo {
  static constexpr int kName = 1, kType = 2, kTensor = 1, kElement = 1, kShape = 2, kAxis = 1;
  static constexpr int kSize = 1, kFreeSize = 2;
};

}  // namespace fovea::onnx
