#include "tensor/memory/emu_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "tensor/error.h"
#include "tensor/memory/backend.h"

namespace fovea {
namespace emu_memory {
namespace {

constexpr size_t kAddressSpaceBytes = size_t{64} << 30;
constexpr size_t kMinimumGap = size_t{64} << 10;

struct Arena {
  std::mutex mutex;
  std::byte* base = static_cast<std::byte*>(mmap(
      nullptr, kAddressSpaceBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  size_t used = kMinimumGap;
  std::map<uintptr_t, size_t> tensors;
  std::optional<std::vector<std::function<void()>>> recording;
  bool is_dry_run = false;
};

Arena& arena() {
  static auto* const instance = new Arena;
  if (instance->base == MAP_FAILED) fail("the emulator could not reserve its address space");
  return *instance;
}

/// Sets the access to the pages under a range.
bool protect(const Range& range, int access) noexcept {
  static const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  const uintptr_t first = range.begin / page * page;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return mprotect(reinterpret_cast<void*>(first), range.begin + range.bytes - first, access) == 0;
}

void unlock(const Range& range) {
  if (!protect(range, PROT_READ | PROT_WRITE)) fail("the emulator is out of memory");
}

/// Runs `action` with just these blocks unlocked, which is much quicker than unlocking all.
template <class Action>
void with_access(std::initializer_list<const void*> blocks, size_t bytes, Action action) {
  const std::scoped_lock lock(arena().mutex);
  std::vector<Range> ranges;
  for (const void* block : blocks) {
    const auto address = reinterpret_cast<uintptr_t>(block);
    if (address_space().holds(address)) unlock(ranges.emplace_back(Range{address, bytes}));
  }
  action();
  for (const Range& range : ranges) protect(range, PROT_NONE);
}

bool is_on_device(const void* address) {
  return Range{address_space().begin, arena().used}.holds(reinterpret_cast<uintptr_t>(address));
}

class EmuBackend final : public Backend {
 public:
  // A gap larger than the block follows it, so that a stray access cannot pass for a valid access
  // to the next tensor.
  void* allocate(size_t bytes) override {
    const std::scoped_lock lock(arena().mutex);
    const size_t span = (2 * bytes / kMinimumGap + 2) * kMinimumGap;
    if (!is_dry_run() && span > kAddressSpaceBytes - arena().used) return nullptr;
    return arena().base + std::exchange(arena().used, arena().used + span);
  }

  // Addresses are never handed to another block.
  void release(void* /*block*/) override {
    if (arena().recording) fail("memory cannot be freed while a graph is being captured");
  }

  void copy(void* to, const void* from, size_t bytes) override {
    if (is_dry_run() && !is_on_device(to)) std::memset(to, 0, bytes);
    if (copy_hook() && is_on_device(to) && is_on_device(from)) copy_hook()(bytes);
    enqueue([=] { with_access({to, from}, bytes, [&] { std::memmove(to, from, bytes); }); });
  }

  // These two are recorded as well, so that a replay has the same bounds and the same poison.
  void begin_use(void* block, size_t bytes) override {
    enqueue([=] {
      with_access({block}, bytes, [&] {
        std::memset(block, kPoisonByte, bytes);
        arena().tensors[reinterpret_cast<uintptr_t>(block)] = bytes;
      });
    });
  }

  void end_use(void* block, size_t /*bytes*/) override {
    enqueue([=] {
      const std::scoped_lock lock(arena().mutex);
      arena().tensors.erase(reinterpret_cast<uintptr_t>(block));
    });
  }

  void begin_recording() override { arena().recording.emplace(); }

  std::function<void()> end_recording() override {
    return [steps = std::exchange(arena().recording, std::nullopt)
                        .value_or(std::vector<std::function<void()>>())] {
      for (const std::function<void()>& work : steps) work();
    };
  }
};

}  // namespace

void enqueue(std::function<void()> work) {
  if (is_dry_run()) return;
  auto& recording = arena().recording;
  if (!recording) return work();
  recording->push_back(std::move(work));
}

void begin_dry_run() { arena().is_dry_run = true; }
bool is_dry_run() { return arena().is_dry_run; }

std::function<void(size_t)>& copy_hook() {
  static std::function<void(size_t)> hook;
  return hook;
}

Range address_space() { return {reinterpret_cast<uintptr_t>(arena().base), kAddressSpaceBytes}; }

Range tensor_before(uintptr_t address) {
  auto after = arena().tensors.upper_bound(address);
  if (after == arena().tensors.begin()) return {};
  --after;
  return {after->first, after->second};
}

Unlocked::Unlocked() : lock_(arena().mutex), range_{address_space().begin, arena().used} {
  unlock(range_);
}

Unlocked::~Unlocked() { protect(range_, PROT_NONE); }

}  // namespace emu_memory

Backend& emu_backend() {
  static auto* const instance = new emu_memory::EmuBackend;
  return *instance;
}

}  // namespace fovea
