#pragma once

#include <cstddef>
#include <map>

namespace fovea {

/// Cuts blocks of any size from large pieces of memory, and joins them again when they are free. So
/// the memory of a forward pass serves the backward pass, whatever sizes that asks for.
class Arena {
 public:
  /// The lowest free address with room, which keeps the memory in use compact.
  /// Null if there is none.
  std::byte* take(size_t bytes);

  /// Gives a block back, or adds new memory.
  void give(std::byte* block, size_t bytes);

 private:
  std::map<std::byte*, size_t> gaps_;
};

}  // namespace fovea
