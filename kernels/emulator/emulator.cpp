#include "kernels/emulator/emulator.h"

#include <optional>

#include "kernels/emulator/block.h"
#include "kernels/emulator/grid.h"
#include "kernels/runtime/parallel.h"
#include "tensor/error.h"
#include "tensor/memory/emu_memory.h"

namespace fovea::kernels::emulator {
namespace {

void run_blocks(const Launch& launch) {
  const emu_memory::Unlocked unlocked;

  // A GPU promises no order of blocks, so every other launch runs them backwards.
  static uint64_t launches = 0;
  const uint64_t turn = launches++;
  if (!is_watching()) {
    const int64_t blocks = launch.grid.volume();
    return parallel_for(blocks, [&](int64_t step) {
      Block(launch, turn % 2 == 0 ? step : blocks - 1 - step, turn / 2, nullptr, nullptr).run();
    });
  }
  Watcher watcher(launch, shared_window(launch));
  std::optional<VisitCounter> counter;
  if (settings().traffic != nullptr) counter.emplace(settings().traffic->emplace_back());
  run_watched(launch, settings().card, turn, watcher, counter ? &*counter : nullptr);
  if (settings().notes != nullptr && !settings().notes->empty())
    settings().notes->back().touched_bytes = watcher.touched_bytes();
}

}  // namespace

Settings& settings() {
  static Settings current;
  return current;
}

bool is_watching() { return FOVEA_EMULATOR_HOOKS && settings().watch; }

void run_grid(const Launch& launch) {
  if (is_watching() && !launch.has_hooks) {
    fail(
        "this kernel was compiled without the emulator's hooks, so no fault in it could be found: "
        "add its file with CMake's fovea_add_emulated(), or turn the emulator's `watch` off");
  }
  check_limits(launch, settings().card);
  if (resource_notes != nullptr) {
    resource_notes->push_back(
        {0, launch.shared_bytes,
         Multiprocessor(settings().card).occupancy(launch.block.volume(), launch.shared_bytes)});
  }
  if (settings().notes != nullptr) {
    settings().notes->push_back({launch.kernel, launch.block.volume(),
                                 static_cast<int64_t>(launch.shared_bytes), launch.global_bytes});
  }
  emu_memory::enqueue([launch] { run_blocks(launch); });
}

}  // namespace fovea::kernels::emulator
