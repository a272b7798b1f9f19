#include "kernels/emulator/watcher.h"

#include <future>

#include "kernels/emulator/source_lines.h"
#include "tensor/error.h"

namespace fovea::kernels::emulator {

std::string to_string(Dim3 size) { return fmt::format("({}, {}, {})", size.x, size.y, size.z); }

Watcher::Watcher(const Launch& launch)
    : launch_(launch),
      arguments_{reinterpret_cast<uintptr_t>(launch.arguments.get()), launch.argument_bytes} {}

void Watcher::begin_block(int64_t block, const std::byte* shared) {
  now_.block = static_cast<uint32_t>(block);
  shared_.range = {reinterpret_cast<uintptr_t>(shared), launch_.shared_bytes};
  shared_.cell_bytes_log2 = 2;
  shared_.cells.assign((launch_.shared_bytes + 3) / 4, {});
}

void Watcher::check(const Access& access, int thread) {
  now_.thread = thread;
  now_.time = clock_;
  now_.code = static_cast<int32_t>(reinterpret_cast<intptr_t>(access.code) -
                                   reinterpret_cast<intptr_t>(launch_.thread_main));
  if ((access.address & (access.alignment - 1)) != 0) {
    fail("misaligned access: {} at an address that is not a multiple of {}", describe(access),
         access.alignment);
  }
  if (arguments_.holds(access.address, access.size) && !access.is_write) return;

  Region& region = find_region(access);
  const size_t offset = access.address - region.range.begin;
  while ((offset | access.size) % (1U << region.cell_bytes_log2) != 0) halve_cells(region);
  const size_t end = (offset + access.size) >> region.cell_bytes_log2;
  for (size_t cell = offset >> region.cell_bytes_log2; cell < end; ++cell) {
    record(region.cells[cell], access, region);
  }
}

void Watcher::publish(size_t offset, size_t bytes) {
  const int shift = shared_.cell_bytes_log2;
  for (size_t cell = offset >> shift; cell < (offset + bytes) >> shift; ++cell)
    shared_.cells[cell].write.time = 1;  // Before every barrier.
}

Watcher::Region& Watcher::find_region(const Access& access) {
  if (shared_.range.holds(access.address, access.size)) return shared_;
  if (last_tensor_->range.holds(access.address, access.size)) return *last_tensor_;
  if (emu_memory::address_space().holds(access.address)) {
    last_tensor_ = &find_tensor(access);
    return *last_tensor_;
  }
  const emu_memory::Range near_shared{shared_.range.begin - kSharedMargin, 3 * kSharedMargin};
  if (near_shared.holds(access.address)) fail("out of bounds: {}", describe(access, shared_));
  fail("host pointer: {} at {:#x}, which is not device memory", describe(access), access.address);
}

Watcher::Region& Watcher::find_tensor(const Access& access) {
  const emu_memory::Range range = emu_memory::tensor_before(access.address);
  if (!range.holds(access.address, access.size)) {
    // Just before a tensor is likelier than far past the one before it.
    constexpr size_t kNear = 4096;
    const emu_memory::Range nearest = emu_memory::tensor_before(access.address + kNear);
    if (nearest.bytes == 0) fail("out of bounds: {} outside every tensor", describe(access));
    fail("out of bounds: {}", describe(access, Region{nearest}));
  }
  const auto [found, is_new] = tensors_.try_emplace(range.begin, Region{range});
  if (is_new) found->second.cells.resize((range.bytes + 3) / 4);
  return found->second;
}

void Watcher::halve_cells(Region& region) {
  std::vector<History> halves;
  halves.reserve(region.cells.size() * 2);
  for (const History& cell : region.cells) halves.insert(halves.end(), 2, cell);
  region.cells = std::move(halves);
  region.cell_bytes_log2 -= 1;
}

int64_t Watcher::touched_bytes() const {
  int64_t bytes = 0;
  for (const auto& [address, region] : tensors_) {
    for (const History& cell : region.cells) {
      const int64_t ways = (cell.read.time != 0 ? 1 : 0) + (cell.write.time != 0 ? 1 : 0);
      bytes += ways << region.cell_bytes_log2;
    }
  }
  return bytes;
}

void Watcher::record(History& history, const Access& access, const Region& region) {
  if (!is_ordered(history.write)) fail_race(access, region, history.write, "wrote");
  if (access.is_write) {
    if (!is_ordered(history.read)) fail_race(access, region, history.read, "read");
    if (!is_ordered(history.other_read)) fail_race(access, region, history.other_read, "read");
    history.write = now_;
  } else {
    if (&region == &shared_ && history.write.time == 0) {
      fail("unwritten shared memory: {}, which no thread has written; is a barrier missing?",
           describe(access, region));
    }
    record_read(history);
  }
}

void Watcher::record_read(History& history) const {
  if (is_ordered(history.read)) {
    history.read = now_;
    return;
  }
  // A reader from another warp matters more: __syncwarp() cannot order it.
  const auto in_first_warp = [&](const Stamp& stamp) {
    return stamp.thread / kWarpSize == history.read.thread / kWarpSize;
  };
  if (!in_first_warp(now_) || is_ordered(history.other_read)) history.other_read = now_;
}

bool Watcher::is_ordered(const Stamp& earlier) const {
  if (earlier.time == 0) return true;
  if (earlier.block != now_.block) return false;
  if (earlier.thread == now_.thread || earlier.time < block_barrier_time_) return true;
  const uint32_t warp = now_.thread / kWarpSize;
  return earlier.thread / kWarpSize == warp && earlier.time < warp_barrier_times_[warp];
}

void Watcher::fail_race(const Access& access, const Region& region, const Stamp& earlier,
                        std::string_view verb) const {
  fail("race: {}, which {} {} with no barrier between", describe(access, region), describe(earlier),
       verb);
}

std::string Watcher::line_of(const Stamp& stamp) const {
  const char* code = reinterpret_cast<const char*>(launch_.thread_main) + stamp.code;
  // On a thread of its own, because libdw needs more stack than a CUDA thread's fiber has.
  const SourceLine line = std::async(std::launch::async, source_line, code).get();
  return line.file.empty() ? "" : " at " + to_string(line);
}

std::string Watcher::describe(const Stamp& stamp) const {
  return fmt::format("thread {} of block {}{}", to_string(launch_.block.position(stamp.thread)),
                     to_string(launch_.grid.position(stamp.block)), line_of(stamp));
}

std::string Watcher::describe(const Access& access) const {
  return fmt::format("{} {} {} bytes", describe(now_), access.is_write ? "writes" : "reads",
                     access.size);
}

std::string Watcher::describe(const Access& access, const Region& region) const {
  return fmt::format("{} at offset {} of {} ({} bytes)", describe(access),
                     static_cast<int64_t>(access.address - region.range.begin),
                     &region == &shared_ ? "shared memory" : "a tensor", region.range.bytes);
}

}  // namespace fovea::kernels::emulator
