// A tensor's values in a second format, such as the 16-bit copy of a layer's fp32 weights.
//
// Unlike what Tensor::derived() keeps, a shadow holds on to its memory when the tensor changes. So
// a recorded step can read it, and a kernel that updates the tensor can update it in the same pass.
#pragma once

#include "tensor/tensor.h"

namespace fovea {

class Shadow {
 public:
  struct Format {
    std::vector<int64_t> key;  ///< Tells it from the tensor's other shadows.
    Shape shape;
    DType dtype;
    std::function<void(const Tensor& from, const Tensor& to)> convert;
  };

  /// Converts the tensor, unless its shadow is up to date.
  static Tensor of(const Tensor& tensor, const Format& format);

  /// Empty unless the shadow is there and up to date. It stays so if one op writes to both.
  static Tensor if_current(const Tensor& tensor, const std::vector<int64_t>& key);

 private:
  static std::vector<int64_t> key_of_view(const Tensor& tensor, std::vector<int64_t> key);
  bool is_current(const Tensor& tensor) const { return lag_ == tensor.version() - copy_.version(); }
  void refresh(const Tensor& tensor);

  Format format_;
  Tensor copy_;
  int64_t lag_ = 0;  ///< How many more writes the tensor had had when it was last converted.
};

}  // namespace fovea
