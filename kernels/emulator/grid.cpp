#include "kernels/emulator/grid.h"

#include <algorithm>
#include <list>

#include "kernels/emulator/block.h"
#include "kernels/emulator/source_lines.h"

namespace fovea::kernels::emulator {
namespace {

// From sm_80 on, a block may have its multiprocessor's shared memory less 1 KiB for the driver.
constexpr size_t kKiB = 1024;
// The counts of multiprocessors are those of the T4, A100, RTX 3090, RTX 4090 and H100.
constexpr std::array kCards{Card{75, 64 * kKiB, 40}, Card{80, 163 * kKiB, 108},
                            Card{86, 99 * kKiB, 82}, Card{89, 99 * kKiB, 128},
                            Card{90, 227 * kKiB, 132}};
constexpr size_t kMaxArgumentBytes = 32'764;
constexpr Dim3 kMaxGrid{2'147'483'647, 65'535, 65'535};
constexpr Dim3 kMaxBlock{1024, 1024, 64};

template <class... Args>
[[noreturn]] void refuse_launch(fmt::format_string<Args...> message, Args&&... args) {
  throw Fault("illegal launch", {}, fmt::format(message, std::forward<Args>(args)...));
}

void check_extent(std::string_view what, Dim3 size, Dim3 limit) {
  const auto within = [](unsigned value, unsigned most) { return value >= 1 && value <= most; };
  if (within(size.x, limit.x) && within(size.y, limit.y) && within(size.z, limit.z)) return;
  refuse_launch("{} {} is not within (1, 1, 1) to {}", what, to_string(size), to_string(limit));
}

int warps_in(int64_t threads) { return static_cast<int>((threads + kWarpSize - 1) / kWarpSize); }

void pass_grid_barrier(std::list<Block>& waiting, int64_t blocks, Watcher& watcher) {
  const std::optional<CallSite> site = waiting.front().grid_barrier();
  if (!site || !std::ranges::all_of(waiting, [](Block& b) { return b.grid_barrier().has_value(); }))
    return;
  const int64_t arrived = std::ranges::count(waiting, site, &Block::grid_barrier);
  if (arrived < blocks) {
    const SourceLine line = source_line(site->code);
    throw Fault("divergent barrier", line,
                fmt::format("only {} of {} blocks reach the grid's barrier at {}", arrived, blocks,
                            to_string(line)));
  }
  watcher.ordering().grid_barrier();
  for (Block& block : waiting) block.pass_grid_barrier();
}

}  // namespace

Card card_named(std::string_view name) {
  for (const Card& card : kCards) {
    if (card.name() == name) return card;
  }
  fail("the emulator has no card '{}': choose sm_75, sm_80, sm_86, sm_89 or sm_90", name);
}

// From the CUDA C++ Programming Guide's table of compute capabilities.
Multiprocessor::Multiprocessor(const Card& card)
    : warps(std::map<int, int>{{75, 32}, {80, 64}, {86, 48}, {89, 48}, {90, 64}}.at(
          card.architecture)),
      blocks(std::map<int, int>{{75, 16}, {80, 32}, {86, 16}, {89, 24}, {90, 32}}.at(
          card.architecture)),
      reserved_bytes(card.architecture >= 80 ? kKiB : 0),
      shared_bytes(card.shared_bytes_per_block + reserved_bytes) {}

int Multiprocessor::resident_blocks(int64_t block_threads, size_t block_shared_bytes) const {
  const size_t by_memory = shared_bytes / std::max<size_t>(1, block_shared_bytes + reserved_bytes);
  return std::min(
      {blocks, warps / std::max(1, warps_in(block_threads)), static_cast<int>(by_memory)});
}

double Multiprocessor::occupancy(int64_t block_threads, size_t block_shared_bytes) const {
  return static_cast<double>(resident_blocks(block_threads, block_shared_bytes) *
                             warps_in(block_threads)) /
         warps;
}

void check_limits(const Launch& launch, const Card& card) {
  check_extent("grid", launch.grid, kMaxGrid);
  check_extent("block", launch.block, kMaxBlock);
  if (launch.block.volume() > kMaxBlockThreads) {
    refuse_launch("a block of {} threads is over the limit of {}", launch.block.volume(),
                  kMaxBlockThreads);
  }
  if (launch.argument_bytes > kMaxArgumentBytes) {
    refuse_launch("{} bytes of arguments are over the limit of {}", launch.argument_bytes,
                  kMaxArgumentBytes);
  }
  if (launch.shared_bytes > card.shared_bytes_per_block) {
    refuse_launch("{} bytes of shared memory are over {}'s limit of {}", launch.shared_bytes,
                  card.name(), card.shared_bytes_per_block);
  }
}

void run_watched(const Launch& launch, const Card& card, uint64_t turn, Watcher& watcher,
                 TrafficCounter* counter) {
  const int64_t blocks = launch.grid.volume();
  std::list<Block> resident;
  const auto has_room = [&] {
    const size_t shared_bytes = launch.shared_bytes + watcher.static_shared_bytes();
    return resident.empty() || std::ssize(resident) < int64_t{card.multiprocessors} *
                                                          Multiprocessor(card).resident_blocks(
                                                              launch.block.volume(), shared_bytes);
  };
  for (int64_t started = 0; started < blocks || !resident.empty();) {
    if (started < blocks && has_room()) {
      const int64_t index = turn % 2 == 0 ? started : blocks - 1 - started;
      started += 1;
      if (resident.emplace_back(launch, index, turn / 2, &watcher, counter).run())
        resident.pop_back();
    } else {
      pass_grid_barrier(resident, blocks, watcher);
      resident.remove_if([](Block& block) { return block.run(); });
    }
  }
}

}  // namespace fovea::kernels::emulator
