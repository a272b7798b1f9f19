#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "tensor/device.h"
#include "tensor/dtype.h"
#include "tensor/shape.h"

namespace fovea {

class Shadow;

/// A dense array on one device. A Tensor is a handle: copies and views share their memory.
/// It does no arithmetic, which belongs to `kernels`, and has no gradient, unlike a Variable.
class Tensor {
 public:
  /// No tensor, as for a convolution's absent bias.
  Tensor() = default;

  static Tensor empty(Shape shape, Device device = Device::Cpu, DType dtype = DType::F32);
  static Tensor full(Shape shape, double value, Device device = Device::Cpu,
                     DType dtype = DType::F32);
  static Tensor zeros(Shape shape, Device device = Device::Cpu, DType dtype = DType::F32);

  template <class T = float>
  static Tensor from(const std::vector<T>& values, Shape shape) {
    return from_host(values.data(), std::ssize(values), dtype_of<T>(), std::move(shape));
  }

  /// Uninitialised memory with this tensor's device and type.
  Tensor new_empty(Shape shape) const { return empty(std::move(shape), device(), dtype_); }
  Tensor empty_like() const { return new_empty(shape_); }

  explicit operator bool() const { return storage_ != nullptr; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t dim(int axis) const { return shape_[resolve_axis(shape_, axis)]; }
  int64_t size() const { return size_; }
  size_t bytes() const { return size_ * size_of(dtype_); }
  DType dtype() const { return dtype_; }
  Device device() const;

  /// A view with another shape. One size may be -1, for whatever is left.
  Tensor reshape(const Shape& shape) const;
  /// A view of `count` entries of the first axis.
  Tensor rows(int64_t first, int64_t count) const;

  /// This tensor if it is already there, else a copy. The CPU does not compute in 16 bits, so such
  /// values reach it as F32.
  Tensor to(Device device) const;
  /// This tensor if it has the type, else a copy. A GPU casts among F32, BF16 and F16 itself, and
  /// other conversions go through the host.
  Tensor to(DType dtype) const;
  Tensor clone() const;
  /// Overwrites the values with those of a tensor of the same shape and type, on any device. F32,
  /// BF16 and F16 are cast to one another.
  void copy_from(const Tensor& source);

  /// The address on the device, for kernels. Null if there is no tensor.
  template <class T = float>
  T* data() const {
    return static_cast<T*>(checked_address(dtype_of<T>()));
  }
  std::byte* raw_data() const;

  /// The values of a tensor on the CPU.
  template <class T = float>
  std::span<const T> values() const {
    require_cpu();
    return {data<T>(), static_cast<size_t>(size_)};
  }
  template <class T = float>
  std::span<T> mutable_values() {
    require_cpu();
    mark_changed();
    return {data<T>(), static_cast<size_t>(size_)};
  }

  /// Reads values back from any device, which waits for its queued work.
  template <class T = float>
  std::vector<T> to_vector() const {
    const Tensor host = to(Device::Cpu).to(dtype_of<T>());
    return {host.data<T>(), host.data<T>() + size_};
  }
  double item() const;

  /// Counts writes to the memory, so that autograd notices when a saved tensor has changed.
  int64_t version() const;
  void mark_changed();
  bool is_shared() const { return storage_.use_count() > 1; }
  /// Equal for tensors that are views of the same memory. Null if there is no tensor.
  const void* storage_id() const { return storage_.get(); }

  /// Another form of the values, such as packed weights. It is made once for each key, and kept
  /// until the memory is written to or freed.
  Tensor derived(std::vector<int64_t> key, const std::function<Tensor()>& make) const;

  /// For `kernels`, which has the kernel that casts on a GPU.
  static void set_device_cast(void (*cast)(const Tensor& from, const Tensor& to));

 private:
  struct Storage;
  friend class Shadow;

  std::map<std::vector<int64_t>, std::shared_ptr<Shadow>>& shadows() const;
  static Tensor from_host(const void* values, int64_t count, DType dtype, Shape shape);
  Storage& storage() const;
  void* checked_address(DType wanted) const;
  void require_cpu() const;

  std::shared_ptr<Storage> storage_;
  Shape shape_;
  int64_t size_ = 0;
  int64_t offset_ = 0;
  DType dtype_ = DType::F32;
};

}  // namespace fovea
