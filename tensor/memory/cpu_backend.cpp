#include <cstdlib>
#include <cstring>
#include <fstream>
#include <utility>

#include <sys/mman.h>

#include "tensor/memory/backend.h"
#include "tensor/support/host.h"

#ifdef FOVEA_SANITIZE
#include <sanitizer/asan_interface.h>
#endif

namespace fovea {
namespace {

class CpuBackend final : public Backend {
 public:
  void* allocate(size_t bytes) override {
    if (std::cmp_greater(bytes, available_memory())) return nullptr;
    // With small pages, a sweep over a large tensor spends much of its time translating addresses.
    constexpr size_t kHugePage = size_t{2} << 20;
    void* block = std::aligned_alloc(kHugePage, bytes);
#ifdef MADV_HUGEPAGE
    if (block != nullptr) madvise(block, bytes, MADV_HUGEPAGE);
#endif
    if (block != nullptr) end_use(block, bytes);
    return block;
  }
  void release(void* block) override { std::free(block); }
  void copy(void* to, const void* from, size_t bytes) override { std::memmove(to, from, bytes); }

#ifdef FOVEA_SANITIZE
  void begin_use(void* block, size_t bytes) override { ASAN_UNPOISON_MEMORY_REGION(block, bytes); }
  void end_use(void* block, size_t bytes) override { ASAN_POISON_MEMORY_REGION(block, bytes); }
#endif
};

}  // namespace

Backend& cpu_backend() {
  static auto* const instance = new CpuBackend;
  return *instance;
}

std::string cpu_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "CPU";
}

}  // namespace fovea
