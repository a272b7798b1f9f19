// Built only with CUDA.
#include "kernels/cuda/tensor_map.h"

#include <cuda.h>

#include <bit>

#include "kernels/cuda/vendor_library.h"

#define DRIVER(name) FOVEA_VENDOR_FUNCTION(driver(), name)

namespace fovea::kernels {
namespace {

const VendorLibrary& driver() {
  static const VendorLibrary library("libcuda.so.1", "/usr/lib");
  return library;
}

/// The driver lists axes from the innermost.
CUresult encode(CUtensorMap& map, const BoxedTensor& tensor) {
  const auto wide = [](int size) { return static_cast<cuuint64_t>(size); };
  const auto narrow = [](int size) { return static_cast<cuuint32_t>(size); };
  const auto& [data, is_tf32, images, height, width, channels, lines, is_patches, down, across] =
      tensor;
  const cuuint64_t sizes[] = {wide(channels), wide(width), wide(height), wide(images)};
  const cuuint64_t pixel_bytes = wide(tensor.value_bytes()) * channels;
  const cuuint32_t box_channels = 128 / tensor.value_bytes();
  const auto type = is_tf32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : CU_TENSOR_MAP_DATA_TYPE_UINT16;
  const cuuint64_t strides[] = {pixel_bytes, pixel_bytes * width, pixel_bytes * width * height};
  const cuuint32_t steps[] = {1, narrow(across.stride), narrow(down.stride), 1};
  const auto encode_with = [&](auto* function, auto... box) {
    return function(&map, type, 4, const_cast<void*>(tensor.data), sizes, strides, box..., steps,
                    CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                    CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  if (!is_patches) {
    const cuuint32_t box[] = {box_channels, 1, 1, narrow(lines)};
    return encode_with(DRIVER(cuTensorMapEncodeTiled), box);
  }
  const int lower[] = {across.first, down.first};
  const int upper[] = {across.last - (width - 1), down.last - (height - 1)};
  return encode_with(DRIVER(cuTensorMapEncodeIm2col), lower, upper, box_channels, lines);
}

}  // namespace

EncodedTensorMap encode_tensor_map(const BoxedTensor& tensor) {
  CUtensorMap map{};
  if (const CUresult status = encode(map, tensor); status != CUDA_SUCCESS)
    fail("the driver refused a tensor map with error {}", static_cast<int>(status));
  auto encoded = std::bit_cast<EncodedTensorMap>(map);

  // Drivers up to CUDA 13.1 set this bit wrongly for small tensors. CUTLASS clears it too.
  int version = 0;
  DRIVER(cuDriverGetVersion)(&version);
  const int64_t values = int64_t{tensor.images} * tensor.height * tensor.width * tensor.channels;
  if (version <= 13010 && tensor.value_bytes() * values < (128 << 10))
    encoded.words[1] &= ~(uint64_t{1} << 21);
  return encoded;
}

}  // namespace fovea::kernels
