// Turns the few parts of CUDA that are not C++ into calls of kernels/toolkit/include. It works
// after the preprocessor, so macros and the user's headers need no care, and it keeps every line's
// number.
//
//   kernel<<<grid, block>>>(x)      launcher(..., Configuration(grid, block))(x)
//   __global__ void kernel() {...}  a function with all its calls inlined, as nvcc has them
//   __shared__ float tile[32];      a static array with a gap around it, declared to the emulator
//   extern __shared__ float all[];  a pointer to the launch's shared memory
//   __device__ int count;           a global variable, also with a gap and declared
//   for (...) { __syncthreads(); }  the same loop, counting its turns
//   for (i = 0; i < 8; ++i)         the same loop, whose test is not counted as a cost
#pragma once

#include <string>
#include <string_view>

namespace fovea::cuda {

/// nvcc compiles a file twice, and defines __CUDA_ARCH__ only for the device. Of the two
/// preprocessed texts this makes one, in which each function has the body for the side that runs
/// it.
std::string merge_sides(std::string_view for_device, std::string_view for_host);

/// Throws an Error, with the user's line, for what the emulator cannot run.
std::string translate(std::string_view preprocessed);

}  // namespace fovea::cuda
