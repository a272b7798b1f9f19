#pragma once

#include "kernels/emulator/block.h"

namespace fovea::kernels::emulator {

/// If set, it hears of the accesses of host code that was compiled with hooks.
inline void (*host_hook)(const Access&) = nullptr;

// Inlined into each hook, so that the return address is that of the kernel's own instruction.
[[gnu::always_inline]] inline void report(const void* address, size_t size, size_t alignment,
                                          bool is_write, Manner manner = Manner::Plain) {
  const auto at = reinterpret_cast<uintptr_t>(address);
  Block* const block = Block::running;
  // Most accesses are to a thread's own variables, and need no more than this.
  if (block != nullptr && block->is_local(at) && at % alignment == 0) return;
  const void* code = __builtin_return_address(0);
  const Access access{at, size, alignment, is_write, code, code, manner};
  if (block != nullptr) return block->access(access);
  if (host_hook != nullptr) host_hook(access);
}

}  // namespace fovea::kernels::emulator
