#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "tensor/device.h"
#include "tensor/memory/arena.h"

namespace fovea {

struct MemoryStats {
  int64_t system_allocations = 0;  ///< Stops growing once a training loop is warm.
  size_t reserved_bytes = 0;       ///< Held from the system, in use or cached.
  size_t used_bytes = 0;
  size_t peak_used_bytes = 0;
};

/// Free blocks by size.
using BlockPool = std::map<size_t, std::vector<void*>>;

/// Keeps freed blocks for reuse. Every training step asks for the same sizes, so after the first
/// there are no page faults on the CPU and no cudaMalloc, which stalls a GPU.
class CachingAllocator {
 public:
  explicit CachingAllocator(Device device) : device_(device) {}

  void* acquire(size_t bytes);
  void give_back(void* block, size_t bytes);
  MemoryStats stats();
  /// The peak starts again from what is in use now.
  void reset_peak();

  /// A recorded step writes to its blocks at every replay, so nothing else may have them. While a
  /// pool is set, each block that is acquired becomes that pool's, until the pool is dissolved.
  void set_private_pool(BlockPool* pool);
  bool is_in(const BlockPool& pool, void* block);
  void dissolve(BlockPool& pool);

  /// Between these, a freed block serves no other tensor.
  void hold_freed_blocks();
  void release_held_blocks();

 private:
  void keep_for_reuse(void* block, size_t size);
  void* take_block(size_t size);
  void* take_from_arena(size_t size);
  void* allocate_from_system(size_t bytes);
  void empty_cache();

  Device device_;
  std::mutex mutex_;
  Arena arena_;  ///< The CPU's. A GPU keeps whole blocks instead, which a recording can own.
  BlockPool free_blocks_;
  BlockPool* private_pool_ = nullptr;
  std::unordered_map<void*, BlockPool*> owners_;
  bool is_holding_ = false;
  std::vector<std::pair<void*, size_t>> held_;
  MemoryStats stats_;
};

CachingAllocator& allocator(Device device);

}  // namespace fovea
