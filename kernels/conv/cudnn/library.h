// Loading cuDNN, for the files of this folder.
#pragma once

#include <cudnn.h>

#include "kernels/cuda/vendor_library.h"

#define CUDNN(name) FOVEA_VENDOR_FUNCTION(library(), name)

namespace fovea::kernels::cudnn {

inline const VendorLibrary& library() {
  static const VendorLibrary cudnn("libcudnn.so." + std::to_string(CUDNN_MAJOR),
                                   FOVEA_VENDOR_FOLDER);
  return cudnn;
}

inline void check(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) fail("cuDNN failed: {}", CUDNN(cudnnGetErrorString)(status));
}

inline cudnnHandle_t handle() {
  static cudnnHandle_t created = nullptr;
  if (created == nullptr) check(CUDNN(cudnnCreate)(&created));
  return created;
}

}  // namespace fovea::kernels::cudnn
