// What the models of the PTX instructions share.
#pragma once

#include <utility>

#include "kernels/emulator/block.h"
#include "tensor/error.h"

namespace fovea::kernels::emulator {

constexpr size_t kChunkBytes = 16;

/// The running block. While this lives, library code that the linker may have taken from a kernel
/// file is not mistaken for the kernel's own.
class Unwatched {
 public:
  Unwatched() : block_(std::exchange(Block::running, nullptr)) {}
  Unwatched(const Unwatched&) = delete;
  Unwatched& operator=(const Unwatched&) = delete;
  ~Unwatched() { Block::running = block_; }

  Block* operator->() const { return block_; }

  // Inlined, so that the return address is in the kernel.
  [[gnu::always_inline]] void access_chunk(const void* address, size_t size, bool is_write,
                                           const void* instruction) const {
    block_->access({reinterpret_cast<uintptr_t>(address), size, kChunkBytes, is_write,
                    __builtin_return_address(0), instruction});
  }

  void require_shared(const void* address, const char* instruction) const {
    if (!block_->is_shared(address))
      block_->fault(fmt::format("{} needs an address in shared memory", instruction));
  }

 private:
  Block* block_;
};

}  // namespace fovea::kernels::emulator
