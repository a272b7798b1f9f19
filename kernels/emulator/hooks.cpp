// Kernel files are compiled with -fsanitize=thread, which makes the compiler call a function before
// each memory access. These definitions take the place of ThreadSanitizer's runtime.
#include <cstring>

#include "kernels/emulator/block.h"

namespace {

using fovea::kernels::emulator::Block;

// Inlined, so that the return address is that of the kernel's own instruction.
[[gnu::always_inline]] inline void report(const void* address, size_t size, size_t alignment,
                                          bool is_write) {
  if (Block::running == nullptr) return;  // Host code, such as a launcher.
  Block::running->access({reinterpret_cast<uintptr_t>(address), size, alignment, is_write,
                          __builtin_return_address(0)});
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the compiler's names.
extern "C" {

#define FOVEA_ACCESS_HOOKS(size)                                                       \
  void __tsan_read##size(void* address) { report(address, size, size, false); }        \
  void __tsan_write##size(void* address) { report(address, size, size, true); }        \
  void __tsan_unaligned_read##size(void* address) { report(address, size, 1, false); } \
  void __tsan_unaligned_write##size(void* address) { report(address, size, 1, true); }

FOVEA_ACCESS_HOOKS(1)
FOVEA_ACCESS_HOOKS(2)
FOVEA_ACCESS_HOOKS(4)
FOVEA_ACCESS_HOOKS(8)
FOVEA_ACCESS_HOOKS(16)

void __tsan_read_range(void* address, size_t size) { report(address, size, 1, false); }
void __tsan_write_range(void* address, size_t size) { report(address, size, 1, true); }

void* __tsan_memmove(void* to, const void* from, size_t size) {
  report(from, size, 1, false);
  report(to, size, 1, true);
  return std::memmove(to, from, size);
}
void* __tsan_memcpy(void* to, const void* from, size_t size) {
  return __tsan_memmove(to, from, size);
}
void* __tsan_memset(void* to, int value, size_t size) {
  report(to, size, 1, true);
  return std::memset(to, value, size);
}

// The rest serves the host code in those files: virtual calls, static guards, shared pointers.
void __tsan_init() {}
void __tsan_vptr_read(void** /*slot*/) {}
void __tsan_vptr_update(void** /*slot*/, void* /*value*/) {}

#define FOVEA_ATOMIC_HOOKS(bits)                                                             \
  int##bits##_t __tsan_atomic##bits##_load(const int##bits##_t* address, int /*order*/) {    \
    return __atomic_load_n(address, __ATOMIC_SEQ_CST);                                       \
  }                                                                                          \
  int##bits##_t __tsan_atomic##bits##_fetch_add(int##bits##_t* address, int##bits##_t value, \
                                                int /*order*/) {                             \
    return __atomic_fetch_add(address, value, __ATOMIC_SEQ_CST);                             \
  }

FOVEA_ATOMIC_HOOKS(8)   // NOLINT(readability-non-const-parameter)
FOVEA_ATOMIC_HOOKS(32)  // NOLINT(readability-non-const-parameter)
FOVEA_ATOMIC_HOOKS(64)  // NOLINT(readability-non-const-parameter)

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
