#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "tensor/error.h"

namespace fovea::pytorch {

/// Takes bytes off the front.
inline std::string_view take(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) fail("it is cut short");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

/// A little-endian number.
template <class T>
T take(std::string_view& bytes) {
  T value;
  take(bytes, sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
  return value;
}

}  // namespace fovea::pytorch
