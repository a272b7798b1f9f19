#include "tensor/memory/arena.h"

#include <algorithm>

namespace fovea {

std::byte* Arena::take(size_t bytes) {
  const auto gap =
      std::ranges::find_if(gaps_, [&](const auto& one) { return one.second >= bytes; });
  if (gap == gaps_.end()) return nullptr;
  const auto [block, size] = *gap;
  gaps_.erase(gap);
  if (size > bytes) gaps_.emplace(block + bytes, size - bytes);
  return block;
}

void Arena::give(std::byte* block, size_t bytes) {
  if (const auto after = gaps_.extract(block + bytes)) bytes += after.mapped();
  const auto gap = gaps_.emplace(block, bytes).first;
  if (gap == gaps_.begin()) return;
  auto& [before, size_before] = *std::prev(gap);
  if (before + size_before != block) return;
  size_before += bytes;
  gaps_.erase(gap);
}

}  // namespace fovea
