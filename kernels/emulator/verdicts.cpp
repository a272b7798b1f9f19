// The watcher's slow half: whether a suspect access is a fault, and the words for it.
#include <cstring>

#include "kernels/emulator/source_lines.h"
#include "kernels/emulator/watcher.h"

namespace fovea::kernels::emulator {
namespace {

/// An access this near to an allocation is taken to have strayed from it.
constexpr size_t kNear = 32 << 10;

const char* verb_of(const Stamp& stamp, bool is_past) {
  if (stamp.manner > Manner::Volatile) return is_past ? "atomically updated" : "atomically updates";
  if (stamp.is_write) return is_past ? "wrote" : "writes";
  return is_past ? "read" : "reads";
}

/// A plain read before a compare-and-swap, or to skip an atomicMin, only gives a first guess.
bool is_guess(const Stamp& read, const Stamp& atomic, Space space) {
  const bool is_flag = atomic.manner == Manner::Update || atomic.manner == Manner::Exchange;
  return !read.is_write &&
         (atomic.manner == Manner::CompareAndSwap || (is_flag && space == Space::Global));
}

}  // namespace

void Watcher::fail_stray(const Access& access) {
  const auto refuse = [&](const char* kind, const std::string& place) {
    throw Fault(kind, source_line(access.code), describe(access) + place);
  };
  const uintptr_t address = access.address;
  if (address < kNear) refuse("null pointer", fmt::format(" at address {:#x}", address));
  const auto distance = [&](const Allocation* allocation) {
    if (allocation == nullptr) return UINTPTR_MAX;
    const auto [begin, bytes] = allocation->range;
    return address < begin ? begin - address : address - std::min(address, begin + bytes);
  };
  const Allocation* nearest = std::ranges::min(
      {allocation_before(address), allocation_before(address + kNear), &dynamic_shared_}, {},
      distance);
  const bool is_on_device = emu_memory::address_space().holds(address);
  const size_t reach = nearest == &dynamic_shared_ ? kSharedMargin : kNear;
  if (distance(nearest) <= reach || (is_on_device && nearest->space == Space::Global))
    fail_in("out of bounds", access, *nearest);
  if (is_on_device) refuse("out of bounds", " outside every allocation");
  throw Fault("host pointer", source_line(access.code),
              fmt::format("{} at {:#x}, which is not device memory", describe(access), address));
}

void Watcher::fail_in(const char* kind, const Access& access, const Allocation& allocation,
                      std::string_view remark) const {
  throw Fault(kind, source_line(access.code), describe(access, allocation).append(remark));
}

void Watcher::fail_misaligned(const Access& access, const Allocation& allocation,
                              size_t alignment) const {
  fail_in("misaligned access", access, allocation,
          fmt::format(", at an address that is not a multiple of {}", alignment));
}

void Watcher::judge_race(const Access& access, const Region& region, const Stamp& earlier) {
  if (earlier.manner != Manner::Plain && now_.manner != Manner::Plain) {
    const bool in_one_warp =
        earlier.block == now_.block && earlier.thread / kWarpSize == now_.thread / kWarpSize;
    if (earlier.manner != Manner::Volatile || now_.manner != Manner::Volatile) return;
    constexpr size_t kMostFlagBytes = 128;  // One for each warp.
    if (in_one_warp) {
      warn_once(access, region, earlier,
                "; that needs the warp to run in step, which cards since sm_70 do not promise");
    } else if (region.allocation->space == Space::Shared && region.range.bytes > kMostFlagBytes) {
      warn_once(access, region, earlier,
                "; unless it is a flag that one warp polls, a __syncthreads() is missing");
    }
    return;
  }
  // Fovea's own kernels get no benefit of the doubt.
  if (launch_.program == nullptr) throw race(access, region, earlier);
  if (launch_.program->allows_races) return warn_once(access, region, earlier, "");
  const Space space = region.allocation->space;
  if (is_guess(earlier, now_, space) || is_guess(now_, earlier, space))
    return warn_once(access, region, earlier, "; that is harmless only if a stale value will do");
  const auto is_store = [](const Stamp& stamp) {
    return stamp.is_write && stamp.manner <= Manner::Volatile;
  };
  if (!is_store(earlier) || !is_store(now_) || access.size > 16)
    throw race(access, region, earlier);
  // The hook comes before the store, so what it stores is not known yet.
  racing_store_ = {access, &region, earlier, now_, {bytes_at(access.address), access.size}};
}

void Watcher::judge_racing_store() {
  if (!racing_store_) return;
  const auto [access, region, earlier, now, bytes_before] = *racing_store_;
  racing_store_.reset();
  now_ = now;
  if (bytes_before != std::string_view(bytes_at(access.address), access.size))
    throw race(access, *region, earlier);
  warn_once(access, *region, earlier, "; both store the same value, so it is harmless here");
}

Fault Watcher::race(const Access& access, const Region& region, const Stamp& earlier,
                    std::string_view remark) const {
  return {"race", source_line(access.code),
          fmt::format("{}, which {} {} with no {} between{}", describe(access, *region.allocation),
                      describe(earlier), verb_of(earlier, /*is_past=*/true),
                      earlier.block == now_.block ? "barrier" : "__threadfence() or new launch",
                      remark)};
}

void Watcher::warn_once(const Access& access, const Region& region, const Stamp& earlier,
                        std::string_view remark) {
  if (launch_.program != nullptr && warned_.emplace(access.code, remark).second)
    launch_.program->warn(race(access, region, earlier, remark));
}

std::string Watcher::describe(const Stamp& stamp) const {
  return describe_thread(launch_, stamp.block, stamp.thread,
                         reinterpret_cast<const char*>(launch_.thread_main) + stamp.code);
}

std::string Watcher::describe(const Access& access) const {
  return fmt::format("{} {} {} byte{}", describe(now_), verb_of(now_, /*is_past=*/false),
                     access.size, access.size == 1 ? "" : "s");
}

std::string Watcher::describe(const Access& access, const Allocation& allocation) const {
  return fmt::format("{} at offset {} of {} ({} bytes)", describe(access),
                     static_cast<int64_t>(access.address - allocation.range.begin), allocation.name,
                     allocation.range.bytes);
}

}  // namespace fovea::kernels::emulator
