#include "tensor/tensor.h"

#include <algorithm>
#include <cstring>

#include "tensor/error.h"
#include "tensor/memory/allocator.h"
#include "tensor/memory/backend.h"
#include "tensor/memory/deferred.h"
#include "tensor/memory/recording.h"

namespace fovea {
namespace {

/// Calls `action` with a value of the C++ type that `dtype` names.
template <class Action>
void with_type(DType dtype, Action action) {
  switch (dtype) {
    case DType::F32: return action(float{});
    case DType::F64: return action(double{});
    case DType::I32: return action(int32_t{});
    case DType::I64: return action(int64_t{});
    case DType::BF16: return action(BF16{});
    case DType::F16: return action(F16{});
  }
}

template <class To, class From>
To converted(From value) {
  constexpr bool kThroughFloat = is_16_bit(dtype_of<To>()) || is_16_bit(dtype_of<From>());
  return static_cast<To>(static_cast<std::conditional_t<kThroughFloat, float, From>>(value));
}

void (*device_cast)(const Tensor&, const Tensor&) = nullptr;

bool is_a_cast(DType from, DType to) {
  return from != to && at_least_32_bits(from) == at_least_32_bits(to);
}

bool casts_on_device(const Tensor& from, DType to) {
  return is_a_cast(from.dtype(), to) && from.device() != Device::Cpu && device_cast != nullptr;
}

}  // namespace

void Tensor::set_device_cast(void (*cast)(const Tensor&, const Tensor&)) { device_cast = cast; }

struct Tensor::Storage {
  Storage(Device where, size_t size)
      : device(where), bytes(size), block(allocator(where).acquire(size)) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): only a device's first use throws, and that is past.
  ~Storage() { allocator(device).give_back(block, bytes); }

  Device device;
  size_t bytes;
  void* block;
  int64_t version = 0;
  std::map<std::vector<int64_t>, Tensor> derived;
  std::map<std::vector<int64_t>, std::shared_ptr<Shadow>> shadows;
};

Tensor Tensor::empty(Shape shape, Device device, DType dtype) {
  Tensor tensor;
  tensor.size_ = element_count(shape);
  tensor.shape_ = std::move(shape);
  tensor.dtype_ = dtype;
  tensor.storage_ = std::make_shared<Storage>(device, tensor.bytes());
  return tensor;
}

Tensor Tensor::full(Shape shape, double value, Device device, DType dtype) {
  const Tensor host = empty(std::move(shape), Device::Cpu, dtype);
  with_type(dtype,
            [&]<class T>(T) { std::fill_n(host.data<T>(), host.size(), converted<T>(value)); });
  return host.to(device);
}

Tensor Tensor::zeros(Shape shape, Device device, DType dtype) {
  return full(std::move(shape), 0, device, dtype);
}

Tensor Tensor::from_host(const void* values, int64_t count, DType dtype, Shape shape) {
  if (count != element_count(shape)) {
    fail("{} values do not fill shape {}", count, to_string(shape));
  }
  Tensor tensor = empty(std::move(shape), Device::Cpu, dtype);
  std::memcpy(tensor.raw_data(), values, tensor.bytes());
  return tensor;
}

Tensor Tensor::reshape(const Shape& shape) const {
  storage();  // It throws if there is no tensor.
  Tensor view = *this;
  view.shape_ = reshaped(shape_, shape);
  return view;
}

Tensor Tensor::rows(int64_t first, int64_t count) const {
  if (first < 0 || count < 1 || first + count > dim(0)) {
    fail("shape {} has no rows {} to {}", to_string(shape_), first, first + count - 1);
  }
  const int64_t row_size = size_ / dim(0);
  Tensor view = *this;
  view.shape_[0] = count;
  view.size_ = count * row_size;
  view.offset_ += first * row_size;
  return view;
}

Tensor Tensor::to(Device device) const {
  if (device == this->device()) return *this;
  Tensor copy = empty(shape_, device, dtype_);
  copy.copy_from(*this);
  return device == Device::Cpu ? copy.to(at_least_32_bits(dtype_)) : copy;
}

Tensor Tensor::to(DType dtype) const {
  if (dtype == dtype_) return *this;
  if (casts_on_device(*this, dtype)) {
    Tensor copy = empty(shape_, device(), dtype);
    device_cast(*this, copy);
    return copy;
  }
  const Tensor source = to(Device::Cpu);
  const Tensor result = empty(shape_, Device::Cpu, dtype);
  with_type(source.dtype_, [&]<class From>(From) {
    with_type(dtype, [&]<class To>(To) {
      std::ranges::transform(source.values<From>(), result.data<To>(), converted<To, From>);
    });
  });
  return result.to(device());
}

Tensor Tensor::clone() const {
  Tensor copy = empty_like();
  copy.copy_from(*this);
  return copy;
}

void Tensor::copy_from(const Tensor& source) {
  if (source.shape_ != shape_ || (source.dtype_ != dtype_ && !is_a_cast(source.dtype_, dtype_))) {
    fail("cannot copy {} {} into {} {}", to_string(source.dtype_), to_string(source.shape_),
         to_string(dtype_), to_string(shape_));
  }
  if (source.device() == device() && casts_on_device(source, dtype_))
    return device_cast(source, *this);
  if (source.dtype_ != dtype_) return copy_from(source.to(dtype_));
  mark_changed();
  if (source.device() == device()) {
    return backend(device()).copy(raw_data(), source.raw_data(), bytes());
  }

  // Between devices one side is the host, whose memory is not safe to use until the copy is done.
  const Tensor from = device() == Device::Cpu ? source : source.to(Device::Cpu).to(dtype_);
  const Device other = device() == Device::Cpu ? source.device() : device();
  Recording::forbid("copy a tensor to or from the host");
  backend(other).copy(raw_data(), from.raw_data(), bytes());
  synchronize(other);
}

double Tensor::item() const {
  if (size_ != 1) fail("item: shape {} is not a single value", to_string(shape_));
  return to_vector<double>().front();
}

Device Tensor::device() const { return storage().device; }
int64_t Tensor::version() const { return storage().version; }
void Tensor::mark_changed() {
  run_deferred_work(this);
  storage().version += 1;
  storage_->derived.clear();
  if (Recording* recording = Recording::active())
    recording->note(*this, storage_->block, /*is_written=*/true);
}

Tensor Tensor::derived(std::vector<int64_t> key, const std::function<Tensor()>& make) const {
  key.push_back(offset_);
  Tensor& kept = storage().derived[key];
  if (!kept) kept = make();
  return kept;
}

std::map<std::vector<int64_t>, std::shared_ptr<Shadow>>& Tensor::shadows() const {
  return storage().shadows;
}

std::byte* Tensor::raw_data() const {
  run_deferred_work(this);
  if (Recording* recording = Recording::active())
    recording->note(*this, storage().block, /*is_written=*/false);
  return static_cast<std::byte*>(storage().block) + offset_ * size_of(dtype_);
}

Tensor::Storage& Tensor::storage() const {
  if (!storage_) fail("a tensor was used before it was given a value");
  return *storage_;
}

void* Tensor::checked_address(DType wanted) const {
  if (!storage_) return nullptr;
  if (wanted != dtype_) {
    fail("expected a tensor of {}, but got {}{}", to_string(wanted), to_string(dtype_),
         is_16_bit(dtype_) ? ": convert it with to(DType::F32)" : "");
  }
  return raw_data();
}

void Tensor::require_cpu() const {
  if (device() != Device::Cpu) {
    fail("the host cannot read a tensor on {}: use to_vector() or to(Device::Cpu)",
         to_string(device()));
  }
}

}  // namespace fovea
