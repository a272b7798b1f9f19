// The types that numbers have in other programs' files.
#pragma once

#include <cstring>

#include "kernels/runtime/strided.h"

namespace fovea {

struct ElementType {
  /// Floats become F32, and integers I64.
  template <class T>
  static ElementType of() {
    return {sizeof(T), read_as<T, std::conditional_t<std::is_integral_v<T>, int64_t, float>>};
  }

  size_t size;
  /// The bytes need no alignment. The caller has checked that the strides stay within them.
  Tensor (*read)(const char* bytes, const Shape& shape, const std::vector<int64_t>& strides);

 private:
  template <class From, class To>
  static Tensor read_as(const char* bytes, const Shape& shape,
                        const std::vector<int64_t>& strides) {
    Tensor tensor = Tensor::empty(shape, Device::Cpu, dtype_of<To>());
    To* values = tensor.data<To>();
    const auto walk = kernels::StridedWalk::over(shape, strides, dense_strides(shape));
    walk.for_each_run(0, walk.count, [&](int64_t index, kernels::Offsets at, int64_t length) {
      for (int64_t i = 0; i < length; ++i) {
        From value;
        std::memcpy(&value, bytes + (at.first + i * walk.last_stride().first) * sizeof(From),
                    sizeof(From));
        values[index + i] = static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse)
      }
    });
    return tensor;
  }
};

}  // namespace fovea
