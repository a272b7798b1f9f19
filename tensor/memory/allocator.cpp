#include "tensor/memory/allocator.h"

#include <algorithm>
#include <array>
#include <bit>

#include "tensor/error.h"
#include "tensor/memory/backend.h"
#include "tensor/support/host.h"

namespace fovea {
namespace {

/// A GPU has eight size classes to each power of two:
/// similar sizes share blocks and waste at most 12%.
size_t block_size(Device device, size_t bytes) {
  constexpr size_t kCacheLine = 64;
  const size_t step =
      device == Device::Cpu ? kCacheLine : std::max<size_t>(256, std::bit_floor(bytes) / 8);
  return (bytes + step - 1) / step * step;
}

}  // namespace

void* CachingAllocator::acquire(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const size_t size = block_size(device_, bytes);
  void* block = device_ == Device::Cpu ? take_from_arena(size) : take_block(size);
  if (private_pool_ != nullptr) owners_[block] = private_pool_;
  stats_.used_bytes += size;
  stats_.peak_used_bytes = std::max(stats_.peak_used_bytes, stats_.used_bytes);
  backend(device_).begin_use(block, bytes);
  return block;
}

void CachingAllocator::give_back(void* block, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const size_t size = block_size(device_, bytes);
  backend(device_).end_use(block, bytes);
  stats_.used_bytes -= size;
  if (device_ == Device::Cpu) return arena_.give(static_cast<std::byte*>(block), size);
  if (!is_holding_) return keep_for_reuse(block, size);
  held_.emplace_back(block, size);
}

void CachingAllocator::keep_for_reuse(void* block, size_t size) {
  const auto owner = owners_.find(block);
  (owner != owners_.end() ? *owner->second : free_blocks_)[size].push_back(block);
}

void CachingAllocator::hold_freed_blocks() {
  const std::scoped_lock lock(mutex_);
  is_holding_ = true;
}

void CachingAllocator::release_held_blocks() {
  const std::scoped_lock lock(mutex_);
  is_holding_ = false;
  for (const auto& [block, size] : held_) keep_for_reuse(block, size);
  held_.clear();
}

MemoryStats CachingAllocator::stats() {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

void CachingAllocator::reset_peak() {
  const std::scoped_lock lock(mutex_);
  stats_.peak_used_bytes = stats_.used_bytes;
}

void CachingAllocator::set_private_pool(BlockPool* pool) {
  const std::scoped_lock lock(mutex_);
  private_pool_ = pool;
}

bool CachingAllocator::is_in(const BlockPool& pool, void* block) {
  const std::scoped_lock lock(mutex_);
  const auto owner = owners_.find(block);
  return owner != owners_.end() && owner->second == &pool;
}

void CachingAllocator::dissolve(BlockPool& pool) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(owners_, [&](const auto& entry) { return entry.second == &pool; });
  for (const auto& [size, blocks] : pool)
    std::ranges::copy(blocks, std::back_inserter(free_blocks_[size]));
  pool.clear();
}

void* CachingAllocator::take_block(size_t size) {
  for (BlockPool* pool : {private_pool_, &free_blocks_}) {
    if (pool == nullptr || (*pool)[size].empty()) continue;
    void* block = (*pool)[size].back();  // The one freed last is the likeliest to be in the cache.
    (*pool)[size].pop_back();
    return block;
  }
  return allocate_from_system(size);
}

void* CachingAllocator::take_from_arena(size_t size) {
  if (void* block = arena_.take(size)) return block;
  // Pages that are never touched cost nothing, so pieces are large until memory gets short.
  const size_t piece = std::clamp(std::bit_floor<size_t>(available_memory() / 8), size_t{2} << 20,
                                  size_t{256} << 20);
  const size_t bytes = (size + piece - 1) / piece * piece;
  arena_.give(static_cast<std::byte*>(allocate_from_system(bytes)), bytes);
  return arena_.take(size);
}

void* CachingAllocator::allocate_from_system(size_t bytes) {
  void* block = backend(device_).allocate(bytes);
  // Freeing waits for the device, which would ruin a recording.
  if (block == nullptr && private_pool_ == nullptr) {
    empty_cache();
    block = backend(device_).allocate(bytes);
  }
  if (block == nullptr) {
    fail(
        "{} has no memory for {} MiB beside the {} MiB in use: lower the batch, image or tile "
        "size{}",
        to_string(device_), bytes >> 20, stats_.used_bytes >> 20,
        private_pool_ != nullptr ? ", or add --no-replay" : "");
  }
  stats_.system_allocations += 1;
  stats_.reserved_bytes += bytes;
  return block;
}

void CachingAllocator::empty_cache() {
  for (auto& [size, blocks] : free_blocks_) {
    for (void* block : blocks) backend(device_).release(block);
    stats_.reserved_bytes -= size * blocks.size();
    blocks.clear();
  }
}

CachingAllocator& allocator(Device device) {
  static const std::array allocators{new CachingAllocator(Device::Cpu),
                                     new CachingAllocator(Device::Cuda),
                                     new CachingAllocator(Device::Emu)};
  return *allocators[static_cast<size_t>(device)];
}

}  // namespace fovea
