// For a breakpoint's condition in gdb; see docs/inspect.md. This file always has debugging tables.
#include "kernels/emulator/block.h"

namespace fovea {

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage): CUDA's names, for gdb.
thread_local kernels::emulator::Dim3 threadIdx;
thread_local kernels::emulator::Dim3 blockIdx;
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)

void kernels::emulator::show_indices(Dim3 thread, Dim3 block) {
  threadIdx = thread;
  blockIdx = block;
}

}  // namespace fovea
