// Neighbouring values that a thread moves with one access. In memory they have a storage type, and
// in registers they are floats. So a kernel that is bound by memory is one template, for any type
// and any width: 1 is its rung `plain`, and 16 bytes' worth its rung `vectors`.
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/example.h"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// The values in 16 bytes.
template <class T>
constexpr int kVector = 16 / sizeof(T);

/// Two 16-bit values in one register.
template <class T>
__device__ __forceinline__ unsigned round_pair(float low, float high) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  unsigned pair;
  if constexpr (std::is_same_v<T, BF16>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
#else
  return T(low).bits | unsigned{T(high).bits} << 16;
#endif
}

template <int kWidth, class Value = float>
struct alignas(kWidth > 4 ? 16 : kWidth * sizeof(Value)) Pack {
  /// The pack as it lies in memory.
  template <class T>
  using Stored = std::conditional_t<
      std::is_same_v<T, Value>, Pack,
      std::conditional_t<kWidth == 1, T, std::conditional_t<kWidth == 4, uint2, uint4>>>;

  template <class T>
  __device__ static Pack from_stored(const Stored<T>& stored) {
    if constexpr (std::is_same_v<T, Value>) {
      return stored;
    } else if constexpr (kWidth == 1) {
      return {{stored}};
    } else {
      static_assert(kWidth == 4 || kWidth == 8);
      unsigned words[kWidth / 2] = {stored.x, stored.y};  // NOLINT(misc-const-correctness)
      if constexpr (kWidth == 8) {
        words[2] = stored.z;
        words[3] = stored.w;
      }
      Pack pack;
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        T value;
        value.bits = words[i / 2] >> (i % 2 * 16);
        pack[i] = value;
      }
      return pack;
    }
  }

  template <class T>
  __device__ Stored<T> to_stored() const {
    if constexpr (std::is_same_v<T, Value>) {
      return *this;
    } else if constexpr (kWidth == 1) {
      return values[0];
    } else if constexpr (kWidth == 4) {
      return {round_pair<T>(values[0], values[1]), round_pair<T>(values[2], values[3])};
    } else {
      return {round_pair<T>(values[0], values[1]), round_pair<T>(values[2], values[3]),
              round_pair<T>(values[4], values[5]), round_pair<T>(values[6], values[7])};
    }
  }

  template <class T>
  __device__ Pack rounded() const {
    return from_stored<T>(to_stored<T>());
  }

  template <class T>
  __device__ static Pack load(const T* from) {
    const Stored<T> stored = *reinterpret_cast<const Stored<T>*>(from);
    return from_stored<T>(stored);
  }

  /// Returns the values as they were stored, after rounding.
  template <class T>
  __device__ Pack store(T* to) const {
    const Stored<T> stored = to_stored<T>();
    *reinterpret_cast<Stored<T>*>(to) = stored;
    return from_stored<T>(stored);
  }

  template <class T>
  __device__ void store(const OutputView<T>& out, int64_t index) const {
    Pack total = *this;
    if (out.accumulate) total += load(out.data + index);
    total.store(out.data + index);
  }

  __device__ Pack& operator+=(const Pack& other) {
#pragma unroll
    for (int i = 0; i < kWidth; ++i) values[i] += other.values[i];
    return *this;
  }

  __device__ Value& operator[](int i) { return values[i]; }
  __device__ Value operator[](int i) const { return values[i]; }

  Value values[kWidth];
};

/// Asks once for the whole pack which sort of activation it is.
template <int kWidth>
__device__ Pack<kWidth> activated(Pack<kWidth> values, Activation activation) {
  if (activation.is_curved()) {
#pragma unroll
    for (float& value : values.values) value = curve_value(activation.curve, value);
  } else {
#pragma unroll
    for (float& value : values.values) value = activation.rectify(value);
  }
  return values;
}

/// A pack from the same place in each of several tensors, and zeros for one that is null. They stay
/// as they were stored until they are used, so a thread can start many loads before it waits.
template <class T, int kWidth, int kCount>
struct Loaded {
  using Stored = typename Pack<kWidth>::template Stored<T>;

  Loaded() = default;
  __device__ Loaded(const T* const (&tensors)[kCount], int64_t index) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (tensors[i] != nullptr) stored[i] = *reinterpret_cast<const Stored*>(tensors[i] + index);
    }
  }

  __device__ Pack<kWidth> operator[](int i) const {
    return Pack<kWidth>::template from_stored<T>(stored[i]);
  }

  Stored stored[kCount] = {};
};

/// Sums that a thread keeps for each of its channels.
template <int kWidth, int kCount>
struct Sums {
  __device__ Sums& operator+=(const Sums& other) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) of[i] += other.of[i];
    return *this;
  }

  Pack<kWidth> of[kCount];
};

/// A tensor of any storage type, for the kernels that mix types, such as a cast. All threads take
/// the same branch.
struct AnyFloats {
  explicit AnyFloats(const Output& output)
      : data(is_16_bit(output.tensor.dtype()) ? static_cast<void*>(output.tensor.raw_data())
                                              : output.tensor.data()),
        dtype(output.tensor.dtype()),
        accumulate(output.accumulate) {}
  explicit AnyFloats(const Tensor& tensor) : AnyFloats(Output{tensor}) {}
  AnyFloats(void* data, DType dtype) : data(data), dtype(dtype), accumulate(false) {}

  template <int kWidth>
  __device__ Pack<kWidth> load(int64_t index) const {
    if (dtype == DType::BF16) return Pack<kWidth>::load(static_cast<const BF16*>(data) + index);
    if (dtype == DType::F16) return Pack<kWidth>::load(static_cast<const F16*>(data) + index);
    return Pack<kWidth>::load(static_cast<const float*>(data) + index);
  }

  /// kWidth neighbours if the stride is 1, and one value kWidth times if it is 0.
  template <int kWidth>
  __device__ Pack<kWidth> load(int64_t index, int64_t stride) const {
    if (kWidth == 1 || stride != 0) return load<kWidth>(index);
    const float value = load<1>(index)[0];
    Pack<kWidth> pack;
#pragma unroll
    for (float& copy : pack.values) copy = value;
    return pack;
  }

  template <int kWidth>
  __device__ void store(int64_t index, Pack<kWidth> values) const {
    if (accumulate) values += load<kWidth>(index);
    if (dtype == DType::BF16) values.store(static_cast<BF16*>(data) + index);
    if (dtype == DType::F16) values.store(static_cast<F16*>(data) + index);
    if (dtype == DType::F32) values.store(static_cast<float*>(data) + index);
  }
  __device__ void store(int64_t index, float value) const { store(index, Pack<1>{{value}}); }

  void* data;
  DType dtype;
  bool accumulate;
};

/// The rung `plain` or `vectors` of an op.
template <bool kHasVectors>
struct PackedRung {
  template <class T>
  static constexpr int kWidth = kHasVectors ? kVector<T> : 1;

  static int64_t width(DType storage) { return kHasVectors ? 16 / size_of(storage) : 1; }

  /// Whether a call's packs are whole and aligned, given one of its activations.
  template <class Op>
  static bool suits(const Op& call, const Tensor& activation) {
    return !kHasVectors ||
           (activation.dim(-1) % width(activation.dtype()) == 0 && operands_are_aligned(call));
  }

  /// Completes a variant that has its launcher.
  template <class Op>
  static void add_row(Variant<Op> variant) {
    variant.name = kHasVectors ? "vectors" : "plain";
    variant.device = kThisDevice;
    variant.rung = kHasVectors ? 2 : 1;
    variant.takes_16_bits = true;
    if (variant.example == nullptr) {
      variant.example = [](Example& draw) {
        draw.use_packs_of(width(draw.storage()));
        return Op::example(draw);
      };
    }
    table<Op>().push_back(variant);
  }
};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
