// The PTX instructions behind kernels/cuda/ptx.cuh, which describes them. tests/cute checks these
// against CuTe's layouts.
#pragma once

#include <cstdint>

#include "kernels/runtime/precision.h"

namespace fovea::kernels::emulator {

/// `halves` is the number of registers in `b`: 2, or 1 for sm_75's m16n8k8. `a` has twice as many.
void mma(Precision precision, int halves, float* sums, const uint32_t* a, const uint32_t* b);
void load_matrices(const void* row, bool transposed, uint32_t* registers);

void copy_async(void* to_shared, const void* from_global, bool is_present);
void commit_copies();
void wait_for_copies(int groups_left);

uint32_t round_to_tf32(uint32_t bits);
int architecture();

}  // namespace fovea::kernels::emulator
