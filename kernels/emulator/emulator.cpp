#include "kernels/emulator/emulator.h"

#include <array>
#include <optional>

#include "kernels/emulator/block.h"
#include "kernels/runtime/parallel.h"
#include "tensor/error.h"
#include "tensor/memory/emu_memory.h"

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

void check_extent(std::string_view what, Dim3 size, Dim3 limit) {
  const auto within = [](unsigned value, unsigned most) { return value >= 1 && value <= most; };
  if (within(size.x, limit.x) && within(size.y, limit.y) && within(size.z, limit.z)) return;
  fail("illegal launch: {} {} is not within (1, 1, 1) to {}", what, to_string(size),
       to_string(limit));
}

void check_limits(const Launch& launch, const Card& card) {
  check_extent("grid", launch.grid, kMaxGrid);
  check_extent("block", launch.block, kMaxBlock);
  if (launch.block.volume() > kMaxBlockThreads) {
    fail("illegal launch: a block of {} threads is over the limit of {}", launch.block.volume(),
         kMaxBlockThreads);
  }
  if (launch.argument_bytes > kMaxArgumentBytes) {
    fail("illegal launch: {} bytes of arguments are over the limit of {}", launch.argument_bytes,
         kMaxArgumentBytes);
  }
  if (launch.shared_bytes > card.shared_bytes_per_block) {
    fail("illegal launch: {} bytes of shared memory are over {}'s limit of {}", launch.shared_bytes,
         card.name(), card.shared_bytes_per_block);
  }
}

void run_blocks(const Launch& launch) {
  const emu_memory::Unlocked unlocked;

  // A GPU promises no order of blocks, so every other launch runs them backwards.
  static uint64_t launches = 0;
  const uint64_t turn = launches++;
  const int64_t blocks = launch.grid.volume();
  const auto block_at = [&](int64_t step) { return turn % 2 == 0 ? step : blocks - 1 - step; };
  if (!is_watching()) {
    return parallel_for(blocks, [&](int64_t step) {
      Block(launch, block_at(step), nullptr, nullptr).run(turn / 2);
    });
  }
  Watcher watcher(launch);
  std::optional<TrafficCounter> counter;
  if (settings().traffic != nullptr) counter.emplace(settings().traffic->emplace_back());
  for (int64_t step = 0; step < blocks; ++step) {
    Block(launch, block_at(step), &watcher, counter ? &*counter : nullptr).run(turn / 2);
  }
  if (settings().notes != nullptr && !settings().notes->empty())
    settings().notes->back().touched_bytes = watcher.touched_bytes();
}

}  // namespace

Card card_named(std::string_view name) {
  for (const Card& card : kCards) {
    if (card.name() == name) return card;
  }
  fail("the emulator has no card '{}': choose sm_75, sm_80, sm_86, sm_89 or sm_90", name);
}

Settings& settings() {
  static Settings current;
  return current;
}

bool is_watching() { return FOVEA_EMULATOR_HOOKS && settings().watch; }

void run_grid(const Launch& launch) {
  check_limits(launch, settings().card);
  if (settings().notes != nullptr) {
    settings().notes->push_back({launch.kernel, launch.block.volume(),
                                 static_cast<int64_t>(launch.shared_bytes), launch.global_bytes});
  }
  emu_memory::enqueue([launch] { run_blocks(launch); });
}

}  // namespace fovea::kernels::emulator
