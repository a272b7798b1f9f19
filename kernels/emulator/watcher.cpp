#include "kernels/emulator/watcher.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "kernels/emulator/source_lines.h"

namespace fovea::kernels::emulator {
namespace {

/// Those of the word that the access starts in.
bool has_unwritten_bits(const Access& access) {
  return std::memcmp(bytes_at(access.address / 4 * 4), &kUnwrittenWord, 4) == 0;
}

bool needs_value(const Access& access) {
  return !access.is_write || access.manner > Manner::Exchange;
}

}  // namespace

Watcher::Watcher(const Launch& launch, std::byte* shared)
    : launch_(launch),
      arguments_{reinterpret_cast<uintptr_t>(launch.arguments.get()), launch.argument_bytes},
      dynamic_shared_{{reinterpret_cast<uintptr_t>(shared), launch.shared_bytes},
                      launch.program != nullptr ? "the extern __shared__ array" : "shared memory",
                      Space::Shared} {}

void Watcher::enter(BlockState& block) {
  block_ = &block;
  now_.block = block.clocks.block;
  ordering_.enter(block.clocks);
  recent_.fill(&nowhere_);
  for (const auto& [address, region] : block.shared)
    std::ranges::copy(region.saved, bytes_at(address));
}

void Watcher::pause() {
  for (auto& [address, region] : block_->shared)
    region.saved.assign(bytes_at(address), region.range.bytes);
}

[[gnu::flatten]] const Allocation* Watcher::check(const Access& access, int thread) {
  if (access.is_write) settle();
  if (access.manner != Manner::Plain && access.is_write) ordering_.release(thread);
  const Stamp now{now_.block,
                  static_cast<uint16_t>(thread),
                  access.manner,
                  access.is_write,
                  ordering_.time(),
                  static_cast<int32_t>(reinterpret_cast<intptr_t>(access.code) -
                                       reinterpret_cast<intptr_t>(launch_.thread_main))};
  now_ = now;
  if (arguments_.holds(access.address, access.size) && !access.is_write) return nullptr;

  Region& region = find_region(access);
  if (&region == &nowhere_) return nullptr;
  if ((access.address & (access.alignment - 1)) != 0 || launch_.program != nullptr)
    check_allocation(access, *region.allocation);
  if (region.allocation->space == Space::Constant) return region.allocation;

  const size_t offset = access.address - region.range.begin;
  while (((offset | access.size) & ((1U << region.cell_bytes_log2) - 1)) != 0) halve_cells(region);
  if (region.allocation->space == Space::Shared && needs_value(access))
    check_written(access, region);
  const size_t end = (offset + access.size) >> region.cell_bytes_log2;
  for (size_t cell = offset >> region.cell_bytes_log2; cell < end; ++cell)
    record(region.cells[cell], now, access, region);
  if (access.manner > Manner::Volatile || (access.manner == Manner::Volatile && !access.is_write))
    ordering_.acquire(thread);
  return region.allocation;
}

void Watcher::check_allocation(const Access& access, Allocation& allocation) const {
  // g++ reports a struct of two doubles as it does a float4, but it needs only their alignment.
  const Element& element = allocation.element;
  const bool may_be_struct = launch_.program != nullptr &&
                             (element.bytes == 0 || element.bytes > 8) && element.alignment < 16;
  const size_t alignment = std::min<size_t>(access.alignment, may_be_struct ? 8 : 16);
  if ((access.address & (alignment - 1)) != 0) fail_misaligned(access, allocation, alignment);
  if (allocation.is_freed) fail_in("use after free", access, allocation, ", which has been freed");
  if (allocation.space == Space::Constant && access.is_write)
    fail_in("write to constant memory", access, allocation);
  if (allocation.written.empty()) return;

  // The host may have written managed memory where no hook saw it, so the bits have a say too.
  const auto marks =
      std::span(allocation.written).subspan(access.address - allocation.range.begin, access.size);
  if (needs_value(access) && std::ranges::max(marks) == 0 && has_unwritten_bits(access))
    fail_in("unwritten global memory", access, allocation, ", which nothing has written");
  if (!access.is_write) return;
  std::ranges::fill(marks, launch_.program->period);
  if (allocation.is_host_visible) launch_.program->bytes_to_host += std::ssize(marks);
}

void Watcher::check_written(const Access& access, const Region& region) const {
  const int shift = region.cell_bytes_log2;
  const auto cells =
      std::span(region.cells)
          .subspan((access.address - region.range.begin) >> shift, access.size >> shift);
  const auto is_unwritten = [](const History& cell) { return cell.write.time == 0; };
  // A program's struct may have padding, or members that it does not use.
  const bool may_have_gaps = launch_.program != nullptr && region.allocation->element.bytes != 4;
  if (may_have_gaps ? std::ranges::all_of(cells, is_unwritten)
                    : std::ranges::any_of(cells, is_unwritten)) {
    fail_in("unwritten shared memory", access, *region.allocation,
            ", which no thread has written; is a barrier missing?");
  }
}

void Watcher::publish(size_t offset, size_t bytes) {
  Region& shared = find_region({dynamic_shared_.range.begin + offset, bytes, 1, true, nullptr});
  const int shift = shared.cell_bytes_log2;
  for (size_t cell = offset >> shift; cell < (offset + bytes) >> shift; ++cell)
    shared.cells[cell].write.time = 1;  // Before every barrier.
}

Watcher::Region& Watcher::find_region(const Access& access) {
  for (Region* region : recent_) {
    if (region->range.holds(access.address, access.size)) return *region;
  }
  return open_region(access);
}

Watcher::Region& Watcher::open_region(const Access& access) {
  Allocation* allocation = find_allocation(access);
  if (allocation == nullptr) return nowhere_;
  const emu_memory::Range range = allocation->range;
  auto& regions = allocation->space == Space::Shared ? block_->shared : global_;
  const auto [found, is_new] = regions.try_emplace(range.begin, Region{range, allocation});
  if (is_new) found->second.cells.resize((range.bytes + 3) / 4);
  if (is_new && allocation->space == Space::Shared) {
    size_t bytes = 0;
    for (const auto& [address, region] : regions)
      bytes += region.allocation == &dynamic_shared_ ? 0 : region.range.bytes;
    static_shared_bytes_ = std::max(static_shared_bytes_, bytes);
  }
  std::ranges::rotate(recent_, recent_.end() - 1);
  recent_[0] = &found->second;
  return found->second;
}

Allocation* Watcher::find_allocation(const Access& access) {
  if (dynamic_shared_.range.holds(access.address, access.size)) return &dynamic_shared_;
  Allocation* allocation = allocation_before(access.address);
  if (allocation != nullptr && allocation->range.holds(access.address, access.size))
    return allocation;
  if (!is_read_only(access)) fail_stray(access);
  return nullptr;
}

Allocation* Watcher::allocation_before(uintptr_t address) {
  if (launch_.program != nullptr) return launch_.program->before(address);
  const emu_memory::Range range = emu_memory::tensor_before(address);
  if (range.bytes == 0) return nullptr;
  return &tensors_.try_emplace(range.begin, Allocation{range, "a tensor"}).first->second;
}

bool Watcher::is_read_only(const Access& access) const {
  return launch_.program != nullptr && !access.is_write &&
         std::ranges::count(launch_.program->host_arguments, access.address) == 0 &&
         std::ranges::any_of(launch_.program->read_only, [&](const emu_memory::Range& range) {
           return range.holds(access.address, access.size);
         });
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
  for (const auto& [address, region] : global_) {
    for (const History& cell : region.cells) {
      const int64_t ways = (cell.read.time != 0 ? 1 : 0) + (cell.write.time != 0 ? 1 : 0);
      bytes += ways << region.cell_bytes_log2;
    }
  }
  return bytes;
}

void Watcher::record(History& history, Stamp now, const Access& access, const Region& region) {
  const auto is_ordered = [&](const Stamp& earlier) {
    return ordering_.is_ordered(earlier, now.thread);
  };
  const auto check_against = [&](const Stamp& earlier) {
    if ((access.is_write || earlier.is_write) && !is_ordered(earlier))
      judge_race(access, region, earlier);
  };
  if (!is_ordered(history.write)) judge_race(access, region, history.write);
  check_against(history.read);
  check_against(history.other_read);
  if (needs_value(access)) return record_read(history, now);
  history.write = now;
}

void Watcher::record_read(History& history, Stamp now) const {
  if (ordering_.is_ordered(history.read, now.thread)) {
    history.read = now;
    return;
  }
  // A reader from another warp matters more: __syncwarp() cannot order it.
  const auto in_first_warp = [&](const Stamp& stamp) {
    return stamp.thread / kWarpSize == history.read.thread / kWarpSize;
  };
  if (!in_first_warp(now) || ordering_.is_ordered(history.other_read, now.thread))
    history.other_read = now;
}

}  // namespace fovea::kernels::emulator
