// Launches, and what is recorded of them.
#include <cxxabi.h>

#include <algorithm>

#include "kernels/emulator/grid.h"
#include "kernels/emulator/source_lines.h"
#include "kernels/toolkit/counting/lockstep.h"
#include "kernels/toolkit/runtime/runtime.h"

// A program sees these as constants, which to any one of its threads they are.
// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage)
namespace fovea::toolkit::builtins {
extern "C" {
uint3 fovea_thread_index;
uint3 fovea_block_index;
uint3 fovea_block_size;
uint3 fovea_grid_size;
}
}  // namespace fovea::toolkit::builtins
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)

void fovea::kernels::emulator::show_indices(Dim3 thread, Dim3 block) {
  toolkit::builtins::fovea_thread_index = {thread.x, thread.y, thread.z};
  toolkit::builtins::fovea_block_index = {block.x, block.y, block.z};
}

namespace fovea::toolkit {
namespace {

constexpr size_t kUsualSharedBytes = size_t{48} << 10;

std::map<std::string, size_t> shared_allowances;  ///< By kernel.
bool is_cooperative = false;

/// "reduce<256u>" for the code of "void reduce<256u>(int const*, int*)".
std::string name_at(const void* code) {
  std::string symbol = symbol_name(code);
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!demangled) return symbol;
  std::string name = demangled.get();
  size_t end = name.rfind(')');
  for (int depth = 1; depth > 0;) {
    end = name.find_last_of("()", end - 1);
    depth += name[end] == ')' ? 1 : -1;
  }
  name.resize(end);
  for (const std::string_view prefix : {"void ", "(anonymous namespace)::"}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  return name;
}

const std::string& kernel_name(const void* code) {
  static std::map<const void*, std::string> names;
  const auto [found, is_new] = names.try_emplace(code);
  if (is_new) found->second = name_at(code);
  return found->second;
}

/// By the limits that depend on the kernel, which is known only once it starts. Empty if none.
std::string objection_to(const Launch& launch, int most_threads) {
  const size_t allowed = std::max(kUsualSharedBytes, shared_allowances[runtime().kernel]);
  if (launch.shared_bytes > allowed) {
    return fmt::format(
        "{} bytes of shared memory are over {}, and more must be asked for with "
        "cudaFuncSetAttribute",
        launch.shared_bytes, allowed);
  }
  if (launch.block.volume() <= most_threads) return "";
  return fmt::format("a block of {} threads is over the kernel's __launch_bounds__ of {}",
                     launch.block.volume(), most_threads);
}

/// The index of the running kernel's record.
size_t record_index() {
  Runtime& state = runtime();
  std::vector<KernelRecord>& kernels = state.findings.kernels;
  const size_t index =
      std::ranges::find(kernels, state.kernel, &KernelRecord::name) - kernels.begin();
  if (index == kernels.size()) {
    kernels.push_back({state.kernel});
    state.traffic.push_back({{}});
  }
  return index;
}

void record(const Launch& launch, size_t static_shared_bytes, const Traffic& traffic) {
  Runtime& state = runtime();
  const size_t shared_bytes = launch.shared_bytes + static_shared_bytes;
  if (static_shared_bytes > kUsualSharedBytes || shared_bytes > state.card.shared_bytes_per_block) {
    throw Fault(
        "illegal launch", {},
        fmt::format("{} bytes of __shared__ arrays, and {} more in the launch, are too many",
                    static_shared_bytes, launch.shared_bytes));
  }
  const size_t index = record_index();
  KernelRecord& kernel = state.findings.kernels[index];
  const double occupancy =
      Multiprocessor(state.card).occupancy(launch.block.volume(), shared_bytes);
  kernel.occupancy = std::min(kernel.occupancy, occupancy);
  if (!state.is_inspecting) return;
  kernel.totals += traffic;
  kernel.estimate += estimate_launch(traffic, launch.grid.volume(), occupancy);
  for (const auto& [code, site] : traffic.sites) state.traffic[index].front().sites[code].add(site);
}

void run(const Launch& launch) {
  const Runtime& state = runtime();
  check_limits(launch, state.card);
  if (is_cooperative &&
      launch.grid.volume() >
          int64_t{state.card.multiprocessors} *
              resident_blocks(static_cast<int>(launch.block.volume()), launch.shared_bytes))
    throw Fault("illegal launch", {}, "a cooperative launch has more blocks than the card holds");
  const emu_memory::Unlocked unlocked;
  Watcher watcher(launch, shared_window(launch));
  Traffic traffic;
  std::optional<LockstepCounter> counter;
  if (state.is_inspecting) counter.emplace(traffic, launch.block.volume());
  run_watched(launch, state.card, 0, watcher, counter ? &*counter : nullptr);
  record(launch, watcher.static_shared_bytes(), traffic);
}

}  // namespace

void declare_indices() {
  using namespace builtins;
  for (const uint3* index :
       {&fovea_thread_index, &fovea_block_index, &fovea_block_size, &fovea_grid_size})
    runtime().program.read_only.push_back({reinterpret_cast<uintptr_t>(index), sizeof(uint3)});
}

cudaError_t launch(const Configuration& configuration, void (*thread_main)(const void*),
                   const void* arguments, size_t argument_bytes) {
  if (Block::running != nullptr) {
    Block::running->fault("unsupported", FOVEA_CALLER,
                          "launches a kernel, and the emulator has no dynamic parallelism");
  }
  Runtime& state = runtime();
  const std::scoped_lock lock(state.mutex);
  const dim3 grid = builtins::fovea_grid_size = configuration.grid;
  const dim3 block = builtins::fovea_block_size = configuration.block;
  is_cooperative = configuration.is_cooperative;
  const std::shared_ptr<void> forget(nullptr, [&](void*) { state.program.host_arguments.clear(); });
  try {
    run({.grid = {grid.x, grid.y, grid.z},
         .block = {block.x, block.y, block.z},
         .shared_bytes = configuration.shared_bytes,
         .thread_main = thread_main,
         .arguments = {std::shared_ptr<void>(), arguments},
         .argument_bytes = argument_bytes,
         .program = &state.program});
  } catch (const Fault& fault) {
    if (fault.kind != "illegal launch") end_with(fault);
    state.kernel.clear();
    return misuse(cudaErrorInvalidConfiguration, "illegal launch", FOVEA_CALLER,
                  fault.what() + fault.kind.size() + 2);
  } catch (const std::bad_alloc&) {
    end_with({"out of memory", source_line(FOVEA_CALLER),
              "checking a launch takes 13 times the memory of its arrays: try a smaller input"});
  }
  state.kernel.clear();
  return cudaSuccess;
}

void enter_kernel(int most_threads, int /*blocks*/, int /*cluster_blocks*/) {
  if (Block::running == nullptr)
    end_on_host("illegal launch", FOVEA_CALLER, "calls a kernel with no <<<grid, block>>>");
  if (Block::running->thread() != 0) return;
  note_progress();
  Runtime& state = runtime();
  if (!state.kernel.empty()) return;
  Block* const block = std::exchange(Block::running, nullptr);
  state.kernel = kernel_name(FOVEA_CALLER);
  const Launch& launch = block->launch();
  const std::string objection = objection_to(launch, most_threads);
  if (!objection.empty()) block->fault(Fault("illegal launch", {}, objection));
  KernelRecord& kernel = state.findings.kernels[record_index()];
  kernel.launches += 1;
  kernel.blocks += launch.grid.volume();
  kernel.threads += launch.grid.volume() * launch.block.volume();
  Block::running = block;
}

void sync_grid() noexcept {
  if (!is_cooperative) {
    Block::running->fault("divergent barrier", FOVEA_CALLER,
                          "waits for the grid, which needs cudaLaunchCooperativeKernel");
  }
  Block::running->sync_grid({.code = FOVEA_CALLER});
  if (Block::running->thread() == 0) note_progress();
}

void allow_shared_bytes(const void* kernel, size_t bytes) {
  const std::scoped_lock lock(runtime().mutex);
  shared_allowances[kernel_name(kernel)] = bytes;
}

int resident_blocks(int block_threads, size_t shared_bytes) {
  return Multiprocessor(runtime().card).resident_blocks(block_threads, shared_bytes);
}

}  // namespace fovea::toolkit
