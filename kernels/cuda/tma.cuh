// The PTX instructions of Hopper's copy engine, TMA, wrapped as in ptx.cuh. One thread asks for a
// whole box of a tensor, and the engine works out the addresses, the padding and the swizzle. It
// reports to an mbarrier, which is a counter in shared memory that threads can wait on.
#pragma once

#include "kernels/cuda/tensor_map.h"
#include "kernels/cuda/warpgroup.cuh"

#ifndef __CUDACC__
#include "kernels/emulator/tma.h"
#endif

namespace fovea::kernels {
inline namespace FOVEA_GPU {
namespace ptx {

using Mbarrier = uint64_t;

#ifdef __CUDACC__

/// It must reach the kernel in a __grid_constant__ argument.
using TensorMap = EncodedTensorMap;

inline TensorMap tensor_map(const BoxedTensor& tensor) { return encode_tensor_map(tensor); }

/// Each of its phases ends when this many threads have arrived, and all their bytes too. The block
/// must pass a barrier before it is used.
__device__ __forceinline__ void init_mbarrier(Mbarrier* barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(barrier)),
               "r"(arrivals)
               : "memory");
  fence_async_proxy();
}

__device__ __forceinline__ void arrive_and_expect(Mbarrier* barrier, int bytes) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(barrier)),
      "r"(bytes)
      : "memory");
}

/// Waits until the phase of this parity has ended. The first phase is even.
__device__ __forceinline__ void wait_for_phase(Mbarrier* barrier, unsigned parity) {
  asm volatile(
      "{\n.reg .pred ended;\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
      "@!ended bra again;\n}" ::"r"(shared_address(barrier)),
      "r"(parity)
      : "memory");
}

/// What this thread has done so far comes before what is done by any that waits for this phase.
__device__ __forceinline__ void arrive(Mbarrier* barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(barrier))
               : "memory");
}

/// The same wait, but it gives up and returns false after so many tries. The hardware may hold each
/// try for as long as the hint, which is in nanoseconds.
__device__ __forceinline__ bool try_for_phase(Mbarrier* barrier, unsigned parity, unsigned tries) {
  unsigned has_ended;
  asm volatile(
      "{\n.reg .pred ended, again;\n"
      "retry: mbarrier.try_wait.parity.shared::cta.b64 ended, [%2], %3, 1000;\n"
      "sub.u32 %1, %1, 1;\n"
      "setp.ne.and.u32 again, %1, 0, !ended;\n"
      "@again bra retry;\n"
      "selp.u32 %0, 1, 0, ended;\n}"
      : "=r"(has_ended), "+r"(tries)
      : "r"(shared_address(barrier)), "r"(parity)
      : "memory");
  return has_ended != 0;
}

/// Starts a copy of one box, into lines as describe_factor() has them.
__device__ __forceinline__ void copy_box(uint4* to, const TensorMap& map, BoxCorner at,
                                         Mbarrier* barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, "
      "%4, %5, %6}], [%2];" ::"r"(shared_address(to)),
      "l"(&map), "r"(shared_address(barrier)), "r"(at.channel), "r"(at.column), "r"(at.row),
      "r"(at.image)
      : "memory");
}

/// The same for a map of patches. Each pixel of the walk is shifted down and across, to one tap.
__device__ __forceinline__ void copy_patches(uint4* to, const TensorMap& map, BoxCorner at,
                                             uint16_t down, uint16_t across, Mbarrier* barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], "
      "[%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(shared_address(to)),
      "l"(&map), "r"(shared_address(barrier)), "r"(at.channel), "r"(at.column), "r"(at.row),
      "r"(at.image), "h"(across), "h"(down)
      : "memory");
}

#else

using TensorMap = BoxedTensor;

using emulator::arrive_and_expect;
using emulator::copy_box;
using emulator::copy_patches;
using emulator::init_mbarrier;
using emulator::tensor_map;
using emulator::wait_for_phase;

inline void arrive(Mbarrier* barrier) { arrive_and_expect(barrier, 0); }

/// Here a phase that cannot end is a fault.
inline bool try_for_phase(Mbarrier* barrier, unsigned parity, unsigned /*tries*/) {
  wait_for_phase(barrier, parity);
  return true;
}

#endif

}  // namespace ptx
}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
