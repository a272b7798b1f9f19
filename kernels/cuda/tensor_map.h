// What Hopper's copy engine, TMA, needs to know of a tensor.
#pragma once

#include <cstdint>

namespace fovea::kernels {

/// A dense [images, height, width, channels] tensor, and the box that one copy takes from it: 128
/// bytes of channels from each of `lines` pixels. What lies outside the tensor arrives as zeros.
struct BoxedTensor {
  /// Where a box's pixels may lie along the width or the height.
  struct Walk {
    int first = 0;  ///< Below 0 it starts in the padding.
    int last = 0;
    int stride = 1;
  };

  /// The hardware's limits on a Walk: its stride, and how far it may end from the tensor's edge.
  static constexpr int kLongestStride = 8;
  static constexpr int kFarthestCorner = 127;

  int value_bytes() const { return is_tf32 ? 4 : 2; }

  const void* data;
  bool is_tf32;  ///< Floats, which a copy rounds, with ties to even. Otherwise values of 16 bits.
  int images;
  int height;
  int width;
  int channels;
  int lines;
  /// If set, the pixels follow the walks, row after row and image after image, which NVIDIA calls
  /// im2col. Otherwise they have one place in consecutive images.
  bool is_patches = false;
  Walk down = {};
  Walk across = {};
};

/// A place in a BoxedTensor.
struct BoxCorner {
  int image;
  int row;
  int column;
  int channel;
};

/// The driver's encoding of a BoxedTensor.
struct alignas(64) EncodedTensorMap {
  uint64_t words[16];
};

/// Only a build with CUDA has it.
EncodedTensorMap encode_tensor_map(const BoxedTensor& tensor);

}  // namespace fovea::kernels
