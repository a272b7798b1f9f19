// The PTX instructions behind kernels/cuda/tma.cuh, which describes them.
#pragma once

#include "kernels/cuda/tensor_map.h"

namespace fovea::kernels::emulator {

/// Throws an Error if the driver would refuse it.
BoxedTensor tensor_map(const BoxedTensor& tensor);

void init_mbarrier(uint64_t* barrier, int arrivals);
void arrive_and_expect(uint64_t* barrier, int bytes);
void wait_for_phase(uint64_t* barrier, unsigned parity);

void copy_box(void* to, const BoxedTensor& map, BoxCorner at, uint64_t* barrier);
void copy_patches(void* to, const BoxedTensor& map, BoxCorner at, uint16_t down, uint16_t across,
                  uint64_t* barrier);

}  // namespace fovea::kernels::emulator
