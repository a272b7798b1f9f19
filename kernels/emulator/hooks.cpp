// Kernel files are compiled with -fsanitize=thread, which makes the compiler call a function before
// each memory access. These definitions take the place of ThreadSanitizer's runtime.
#include "kernels/emulator/hooks.h"

#include <cstring>

using fovea::kernels::emulator::Manner;
using fovea::kernels::emulator::report;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the compiler's names.
extern "C" {

#define FOVEA_ACCESS_HOOKS(size)                                                                 \
  void __tsan_read##size(void* address) { report(address, size, size, false); }                  \
  void __tsan_write##size(void* address) { report(address, size, size, true); }                  \
  void __tsan_volatile_read##size(void* at) { report(at, size, size, false, Manner::Volatile); } \
  void __tsan_volatile_write##size(void* at) { report(at, size, size, true, Manner::Volatile); } \
  void __tsan_unaligned_read##size(void* address) { report(address, size, 1, false); }           \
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

void __tsan_atomic_thread_fence(int /*order*/) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence(int /*order*/) {}

// NOLINTBEGIN(readability-non-const-parameter,bugprone-macro-parentheses)
#define FOVEA_ATOMIC_HOOK(bits, name, builtin)                                            \
  int##bits##_t __tsan_atomic##bits##_##name(int##bits##_t* address, int##bits##_t value, \
                                             int /*order*/) {                             \
    return builtin(address, value, __ATOMIC_SEQ_CST);                                     \
  }

#define FOVEA_SWAP_HOOK(bits, strength)                                                    \
  bool __tsan_atomic##bits##_compare_exchange_##strength(                                  \
      int##bits##_t* address, int##bits##_t* expected, int##bits##_t value, int /*order*/, \
      int /*on_failure*/) {                                                                \
    return __atomic_compare_exchange_n(address, expected, value, false, __ATOMIC_SEQ_CST,  \
                                       __ATOMIC_SEQ_CST);                                  \
  }

#define FOVEA_ATOMIC_HOOKS(bits)                                                          \
  int##bits##_t __tsan_atomic##bits##_load(const int##bits##_t* address, int /*order*/) { \
    return __atomic_load_n(address, __ATOMIC_SEQ_CST);                                    \
  }                                                                                       \
  FOVEA_ATOMIC_HOOK(bits, store, __atomic_exchange_n)                                     \
  FOVEA_ATOMIC_HOOK(bits, exchange, __atomic_exchange_n)                                  \
  FOVEA_ATOMIC_HOOK(bits, fetch_add, __atomic_fetch_add)                                  \
  FOVEA_ATOMIC_HOOK(bits, fetch_sub, __atomic_fetch_sub)                                  \
  FOVEA_ATOMIC_HOOK(bits, fetch_and, __atomic_fetch_and)                                  \
  FOVEA_ATOMIC_HOOK(bits, fetch_or, __atomic_fetch_or)                                    \
  FOVEA_ATOMIC_HOOK(bits, fetch_xor, __atomic_fetch_xor)                                  \
  FOVEA_SWAP_HOOK(bits, weak)                                                             \
  FOVEA_SWAP_HOOK(bits, strong)

FOVEA_ATOMIC_HOOKS(8)
FOVEA_ATOMIC_HOOKS(16)
FOVEA_ATOMIC_HOOKS(32)
FOVEA_ATOMIC_HOOKS(64)
// NOLINTEND(readability-non-const-parameter,bugprone-macro-parentheses)

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
