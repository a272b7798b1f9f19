#pragma once

#include <memory>

#include "tensor/tensor.h"

namespace fovea {

/// A tensor's worth of pinned host memory, through which copies run while the host goes on. Before
/// it is used again, or read, wait on a fence that was made after its last copy.
class Pinned {
 public:
  Pinned(Device device, const Tensor& like);

  /// The copy may overtake work that is already queued, so none of that may use `to`.
  void upload_ahead(const Tensor& host, Tensor& to);

  void download(const Tensor& from);
  /// 16-bit values come as F32, as from Tensor::to(Device::Cpu).
  Tensor read() const;

 private:
  Device device_;
  Shape shape_;
  DType dtype_;
  std::shared_ptr<std::byte[]> bytes_;
};

}  // namespace fovea
