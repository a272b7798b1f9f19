#include "tensor/memory/pinned.h"

#include <cstring>

#include "tensor/memory/backend.h"

namespace fovea {

Pinned::Pinned(Device device, const Tensor& like)
    : device_(device),
      shape_(like.shape()),
      dtype_(like.dtype()),
      bytes_(backend(device).allocate_pinned(like.bytes())) {}

void Pinned::upload_ahead(const Tensor& host, Tensor& to) {
  std::memcpy(bytes_.get(), host.raw_data(), host.bytes());
  backend(device_).copy_ahead(to.raw_data(), bytes_.get(), host.bytes());
  to.mark_changed();
}

void Pinned::download(const Tensor& from) {
  backend(device_).copy(bytes_.get(), from.raw_data(), from.bytes());
}

Tensor Pinned::read() const {
  const Tensor host = Tensor::empty(shape_, Device::Cpu, dtype_);
  std::memcpy(host.raw_data(), bytes_.get(), host.bytes());
  return host.to(at_least_32_bits(dtype_));
}

}  // namespace fovea
