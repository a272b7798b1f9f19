// The emulated device's memory. Its pages are locked outside copies and launches, so host code
// that follows a device pointer crashes here as it would beside a real GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>

namespace fovea::emu_memory {

/// All bits set is a NaN in every floating-point format, and -1 in every integer one.
constexpr int kPoisonByte = 0xFF;

struct Range {
  uintptr_t begin = 0;
  size_t bytes = 0;

  bool holds(uintptr_t address, size_t size = 1) const {
    return size <= bytes && address - begin <= bytes - size;
  }
};

/// All device addresses, in use or not.
Range address_space();

/// The bytes of the last live tensor that starts at or before the address; empty if none does.
/// Call it while the memory is unlocked.
Range tensor_before(uintptr_t address);

/// The device's stream: work runs at once, or is noted for later while a step is being recorded.
void enqueue(std::function<void()> work);

/// From now on the device runs nothing and has no limit on its memory, which is only addresses.
/// Tensors read as zeros. It lasts until the program ends.
void begin_dry_run();
bool is_dry_run();

/// If set, it hears of each copy from device memory to device memory.
std::function<void(size_t bytes)>& copy_hook();

/// Makes all device memory accessible while it lives.
class Unlocked {
 public:
  Unlocked();
  ~Unlocked();

 private:
  std::scoped_lock<std::mutex> lock_;
  Range range_;
};

}  // namespace fovea::emu_memory
