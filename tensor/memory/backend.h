#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "tensor/device.h"

namespace fovea {

/// One device's memory and stream. Backends are never destroyed, so static tensors are safe.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Memory from the system, aligned for any vector access. Null when there is none left.
  virtual void* allocate(size_t bytes) = 0;
  virtual void release(void* block) = 0;

  /// Queues a copy between this device and itself or the host.
  virtual void copy(void* to, const void* from, size_t bytes) = 0;

  virtual Stream stream() { return nullptr; }
  virtual void synchronize() {}

  /// Returns a function that waits for the work queued so far, and not for any after it.
  virtual std::function<void()> fence() {
    return [] {};
  }

  /// Host memory that the device can copy to and from while the host goes on.
  virtual std::shared_ptr<std::byte[]> allocate_pinned(size_t bytes) {
    return std::make_unique<std::byte[]>(bytes);
  }
  /// Like copy(), but it may overtake the work queued before it, which must not touch its memory.
  virtual void copy_ahead(void* to, const void* from, size_t bytes) { copy(to, from, bytes); }

  /// Between these, work is noted and not run. The function returned queues all of it.
  virtual void begin_recording() {}
  virtual std::function<void()> end_recording() { return nullptr; }

  /// For side_by_side(). Work goes to a side stream from fork() until back_to_main_stream(), and
  /// whatever follows join() waits for both streams.
  virtual void fork() {}
  virtual void back_to_main_stream() {}
  virtual void join() noexcept {}

  /// A cached block starts or stops serving a tensor. The emulator and AddressSanitizer take their
  /// bounds from these.
  virtual void begin_use(void* /*block*/, size_t /*bytes*/) {}
  virtual void end_use(void* /*block*/, size_t /*bytes*/) {}
};

Backend& backend(Device device);

Backend& cpu_backend();
Backend& cuda_backend();
Backend& emu_backend();

std::string cpu_name();
DeviceStatus cuda_status();

}  // namespace fovea
