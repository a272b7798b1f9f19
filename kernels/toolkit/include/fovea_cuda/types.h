// The types and constants of the runtime's API.
#pragma once

// NOLINTBEGIN: these are CUDA's own names and signatures, in C++17.
enum cudaError {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInitializationError = 3,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorInvalidSymbol = 13,
  cudaErrorInvalidDevicePointer = 17,
  cudaErrorInvalidMemcpyDirection = 21,
  cudaErrorInsufficientDriver = 35,
  cudaErrorNoDevice = 100,
  cudaErrorInvalidDevice = 101,
  cudaErrorInvalidResourceHandle = 400,
  cudaErrorNotReady = 600,
  cudaErrorIllegalAddress = 700,
  cudaErrorLaunchOutOfResources = 701,
  cudaErrorAssert = 710,
  cudaErrorLaunchFailure = 719,
  cudaErrorNotSupported = 801,
  cudaErrorUnknown = 999,
};
using cudaError_t = cudaError;

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault,
};

struct CUstream_st {};
struct CUevent_st {
  double milliseconds = -1;
};
using cudaStream_t = CUstream_st*;
using cudaEvent_t = CUevent_st*;
using cudaHostFn_t = void (*)(void*);
using cudaStreamCallback_t = void (*)(cudaStream_t, cudaError_t, void*);

#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)
constexpr unsigned cudaStreamDefault = 0, cudaStreamNonBlocking = 1;
constexpr unsigned cudaEventDefault = 0, cudaEventBlockingSync = 1, cudaEventDisableTiming = 2;
constexpr unsigned cudaHostAllocDefault = 0, cudaHostAllocPortable = 1, cudaHostAllocMapped = 2,
                   cudaHostAllocWriteCombined = 4;
constexpr unsigned cudaHostRegisterDefault = 0, cudaHostRegisterPortable = 1;
constexpr unsigned cudaMemAttachGlobal = 1, cudaMemAttachHost = 2, cudaMemAttachSingle = 4;
constexpr unsigned cudaDeviceScheduleAuto = 0, cudaDeviceScheduleBlockingSync = 4,
                   cudaDeviceMapHost = 8;
constexpr int cudaCpuDeviceId = -1;

enum cudaMemoryAdvise {
  cudaMemAdviseSetReadMostly = 1,
  cudaMemAdviseUnsetReadMostly,
  cudaMemAdviseSetPreferredLocation,
  cudaMemAdviseUnsetPreferredLocation,
  cudaMemAdviseSetAccessedBy,
  cudaMemAdviseUnsetAccessedBy,
};
enum cudaMemLocationType { cudaMemLocationTypeDevice = 1, cudaMemLocationTypeHost };
struct cudaMemLocation {
  cudaMemLocationType type;
  int id;
};
enum cudaLimit { cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize };
enum cudaFuncCache {
  cudaFuncCachePreferNone,
  cudaFuncCachePreferShared,
  cudaFuncCachePreferL1,
  cudaFuncCachePreferEqual
};
enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
  cudaFuncAttributePreferredSharedMemoryCarveout
};
enum cudaSharedCarveout {
  cudaSharedmemCarveoutDefault = -1,
  cudaSharedmemCarveoutMaxL1 = 0,
  cudaSharedmemCarveoutMaxShared = 100
};

/// The clocks, the bus and the cache are made up, for programs that print them.
struct cudaDeviceProp {
  char name[256] = {};
  int major = 0, minor = 0, multiProcessorCount = 0;
  int maxThreadsPerMultiProcessor = 0, maxBlocksPerMultiProcessor = 0;
  size_t totalGlobalMem = 0, sharedMemPerBlockOptin = 0, sharedMemPerMultiprocessor = 0;
  size_t reservedSharedMemPerBlock = 0, sharedMemPerBlock = 48 << 10, totalConstMem = 64 << 10;
  size_t memPitch = INT_MAX, textureAlignment = 512;
  int warpSize = 32, maxThreadsPerBlock = 1024, regsPerBlock = 65536, regsPerMultiprocessor = 65536;
  int maxThreadsDim[3] = {1024, 1024, 64}, maxGridSize[3] = {INT_MAX, 65535, 65535};
  int clockRate = 1000000, memoryClockRate = 1000000, memoryBusWidth = 256, l2CacheSize = 4 << 20;
  int concurrentKernels = 1, asyncEngineCount = 1, deviceOverlap = 1, canMapHostMemory = 1;
  int unifiedAddressing = 1, managedMemory = 1, concurrentManagedAccess = 1, cooperativeLaunch = 1;
  int integrated = 0, ECCEnabled = 0, computeMode = 0, kernelExecTimeoutEnabled = 0, tccDriver = 0;
  int maxTexture1D = 0, maxTexture2D[2] = {}, maxTexture3D[3] = {};
  int maxTexture1DLayered[2] = {}, maxTexture2DLayered[3] = {};
  int pageableMemoryAccess = 0, pciBusID = 0, pciDeviceID = 0, pciDomainID = 0;
};

/// Only nvcc knows what a kernel takes, so here it takes nothing.
struct cudaFuncAttributes {
  size_t sharedSizeBytes = 0, constSizeBytes = 0, localSizeBytes = 0;
  int maxThreadsPerBlock = 1024, numRegs = 0, ptxVersion = 0, binaryVersion = 0;
};

#define FOVEA_ATTRIBUTES(X)                                       \
  X(MaxThreadsPerBlock, maxThreadsPerBlock)                       \
  X(MaxBlockDimX, maxThreadsDim[0])                               \
  X(MaxBlockDimY, maxThreadsDim[1])                               \
  X(MaxBlockDimZ, maxThreadsDim[2])                               \
  X(MaxGridDimX, maxGridSize[0])                                  \
  X(MaxGridDimY, maxGridSize[1])                                  \
  X(MaxGridDimZ, maxGridSize[2])                                  \
  X(MaxSharedMemoryPerBlock, sharedMemPerBlock)                   \
  X(MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin)         \
  X(MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor) \
  X(TotalConstantMemory, totalConstMem)                           \
  X(WarpSize, warpSize)                                           \
  X(MaxRegistersPerBlock, regsPerBlock)                           \
  X(MaxRegistersPerMultiprocessor, regsPerMultiprocessor)         \
  X(ClockRate, clockRate)                                         \
  X(MemoryClockRate, memoryClockRate)                             \
  X(GlobalMemoryBusWidth, memoryBusWidth)                         \
  X(L2CacheSize, l2CacheSize)                                     \
  X(MultiProcessorCount, multiProcessorCount)                     \
  X(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor)     \
  X(MaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor)       \
  X(ComputeCapabilityMajor, major)                                \
  X(ComputeCapabilityMinor, minor)                                \
  X(ConcurrentKernels, concurrentKernels)                         \
  X(AsyncEngineCount, asyncEngineCount)                           \
  X(CanMapHostMemory, canMapHostMemory)                           \
  X(UnifiedAddressing, unifiedAddressing)                         \
  X(ManagedMemory, managedMemory)                                 \
  X(ConcurrentManagedAccess, concurrentManagedAccess)             \
  X(PageableMemoryAccess, pageableMemoryAccess)                   \
  X(CooperativeLaunch, cooperativeLaunch)

#define FOVEA_ATTRIBUTE_NAME(name, member) cudaDevAttr##name,
enum cudaDeviceAttr { FOVEA_ATTRIBUTES(FOVEA_ATTRIBUTE_NAME) };
// NOLINTEND
