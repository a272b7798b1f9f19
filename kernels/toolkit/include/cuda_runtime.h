// CUDA as plain C++, for the emulator. As nvcc does, `fovea cuda` includes this before every file.
#pragma once

// NOLINTBEGIN: these are CUDA's own names and signatures, in C++17.
#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <new>
#include <type_traits>
#include <utility>

// The translator gives these their meaning, after the preprocessor.
#define __host__ __host__
#define __global__ __global__
#define __device__ __device__
#define __shared__ __shared__
#define __constant__ __constant__
#define __managed__ __managed__

#define __grid_constant__
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define CUDART_VERSION 12000
#define CUDA_VERSION 12000
#define CUDART_CB

// The emulator takes a call's line from its return address, so these must lie in the caller.
#define FOVEA_INLINE __attribute__((always_inline)) inline
// NOLINTEND

// clang-format off: each needs those before it.
#include <fovea_cuda/vectors.h>
#include <fovea_cuda/types.h>
#include <fovea_cuda/emulator.h>
#include <fovea_cuda/launches.h>
#include <fovea_cuda/api.h>
#include <fovea_cuda/threads.h>
#include <fovea_cuda/arithmetic.h>
// clang-format on
