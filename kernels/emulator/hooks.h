#pragma once

#include "kernels/emulator/block.h"

namespace fovea::kernels::emulator {

/// If set, it hears of the accesses of host code that was compiled with hooks.
inline void (*host_hook)(const Access&) = nullptr;

// Inlined into each hook, so that the return address is that of the kernel's own instruction.
[[gnu::always_inline]] inline void report(const void* address, size_t size, size_t alignment,
                                          bool is_write, Manner manner = Manner::Plain) {
  const void* code = __builtin_return_address(0);
  const Access access{
      reinterpret_cast<uintptr_t>(address), size, alignment, is_write, code, code, manner};
  if (Block::running != nullptr) return Block::running->access(access);
  if (host_hook != nullptr) host_hook(access);
}

}  // namespace fovea::kernels::emulator
