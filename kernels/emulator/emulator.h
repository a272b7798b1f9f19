// Runs CUDA kernels on the CPU, more strictly than a GPU does. See docs/emulator.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "kernels/runtime/card.h"

namespace fovea::kernels::emulator {

/// "sm_75", "sm_80", "sm_86", "sm_89" or "sm_90".
Card card_named(std::string_view name);

struct Program;
struct Traffic;

/// What a profile notes of a launch.
struct LaunchNote {
  const void* kernel = nullptr;  ///< Null for a copy on the device.
  int64_t threads = 0;           ///< Of a block, as are the shared bytes.
  int64_t shared_bytes = 0;
  int64_t bytes = 0;          ///< Of global memory, as the launcher counts them.
  int64_t touched_bytes = 0;  ///< Those that were read plus those that were written, if watched.
};

struct Settings {
  Card card = card_named("sm_75");
  /// Check every memory access. Without it, only barriers and launches are checked, and blocks
  /// run on all cores.
  bool watch = true;
  /// If set while watching, it gets an entry for each launch.
  std::vector<Traffic>* traffic = nullptr;
  /// If set, it gets an entry for each launch, in a dry run too.
  std::vector<LaunchNote>* notes = nullptr;
};

Settings& settings();

/// False in a sanitizer build too, where the sanitizer owns the compiler's hooks.
bool is_watching();

struct Dim3 {
  constexpr Dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}

  constexpr int64_t volume() const { return int64_t{x} * y * z; }
  constexpr Dim3 position(int64_t index) const {
    return {static_cast<unsigned>(index % x), static_cast<unsigned>(index / x % y),
            static_cast<unsigned>(index / x / y)};
  }

  unsigned x;
  unsigned y;
  unsigned z;
};

struct Launch {
  Dim3 grid;
  Dim3 block;
  size_t shared_bytes;
  void (*thread_main)(const void* arguments);
  std::shared_ptr<const void> arguments;  ///< A copy, which a recorded launch keeps.
  size_t argument_bytes;
  const void* kernel = nullptr;
  int64_t global_bytes = 0;
  bool starts_early = false;
  bool has_hooks = true;  ///< Whether the compiler reports the kernel's accesses.
  Program* program = nullptr;
};

/// Queues the launch. When it runs, it throws an Error that describes the first fault.
void run_grid(const Launch& launch);

}  // namespace fovea::kernels::emulator
