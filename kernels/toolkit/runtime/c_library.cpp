// The C library's functions as a kernel sees them. The linker's --wrap sends the program's calls
// here.
#include <cstring>

#include "kernels/emulator/unwatched.h"
#include "kernels/toolkit/runtime/runtime.h"

using namespace fovea::toolkit;

namespace {

void* allocate_either(size_t bytes, void* (*on_host)(size_t)) {
  if (Block::running == nullptr) {
    void* block = on_host(bytes);
    note_host_block(block, bytes);
    return block;
  }
  const Unwatched block;
  return allocate_in_kernel(bytes);
}

void free_either(void* memory, void (*on_host)(void*), const void* code) {
  if (Block::running == nullptr) {
    note_host_block(memory, 0);
    return on_host(memory);
  }
  const Unwatched block;
  if (memory != nullptr) free_in_kernel(memory, code);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
extern "C" {

void* __wrap_memmove(void* to, const void* from, size_t size) {
  report(from, size, 1, false);
  report(to, size, 1, true);
  return std::memmove(to, from, size);
}
[[gnu::alias("__wrap_memmove")]] void* __wrap_memcpy(void* to, const void* from, size_t size);

void* __wrap_memset(void* to, int value, size_t size) {
  report(to, size, 1, true);
  return std::memset(to, value, size);
}

void* __wrap_malloc(size_t bytes) { return allocate_either(bytes, std::malloc); }
void __wrap_free(void* memory) { free_either(memory, std::free, FOVEA_CALLER); }

// The operators new and delete, for one object and for arrays, and with a size.
void* __wrap__Znwm(size_t bytes) { return allocate_either(bytes, ::operator new); }
void __wrap__ZdlPv(void* memory) { free_either(memory, ::operator delete, FOVEA_CALLER); }
[[gnu::alias("__wrap__Znwm")]] void* __wrap__Znam(size_t bytes);
[[gnu::alias("__wrap__ZdlPv")]] void __wrap__ZdaPv(void* memory);
[[gnu::alias("__wrap__ZdlPv")]] void __wrap__ZdlPvm(void* memory);
[[gnu::alias("__wrap__ZdlPv")]] void __wrap__ZdaPvm(void* memory);

void __wrap___assert_fail(const char* condition, const char* /*file*/, unsigned /*line*/,
                          const char* /*function*/) {
  Block* block = std::exchange(Block::running, nullptr);
  const std::string text = fmt::format("fails assert({})", condition);
  if (block == nullptr) end_on_host("assertion", FOVEA_CALLER, text);
  block->fault("assertion", FOVEA_CALLER, text);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
