// The functions of CUDA's runtime. The emulator does all work at once, so streams need none.
#pragma once

// NOLINTBEGIN: these are CUDA's own names and signatures, in C++17.
#define FOVEA_API FOVEA_INLINE cudaError_t

// Errors.
FOVEA_API cudaGetLastError() { return fovea::toolkit::last_error(true); }
FOVEA_API cudaPeekAtLastError() { return fovea::toolkit::last_error(false); }
inline const char* cudaGetErrorString(cudaError_t error) {
  return fovea::toolkit::describe_error(error, false);
}
inline const char* cudaGetErrorName(cudaError_t error) {
  return fovea::toolkit::describe_error(error, true);
}

// Memory.
template <class T>
FOVEA_API cudaMalloc(T** block, size_t bytes) {
  return fovea::toolkit::allocate_memory((void**)block, bytes, false, "cudaMalloc");
}
template <class T>
FOVEA_API cudaMallocAsync(T** block, size_t bytes, cudaStream_t) {
  return cudaMalloc(block, bytes);
}
template <class T>
FOVEA_API cudaMallocPitch(T** block, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(block, *pitch * height);
}
template <class T>
FOVEA_API cudaMallocManaged(T** block, size_t bytes, unsigned = cudaMemAttachGlobal) {
  return fovea::toolkit::allocate_memory((void**)block, bytes, true, "cudaMallocManaged");
}
template <class T>
FOVEA_API cudaMallocHost(T** block, size_t bytes, unsigned = 0) {
  return fovea::toolkit::allocate_memory((void**)block, bytes, true, "cudaMallocHost");
}
template <class T>
FOVEA_API cudaHostAlloc(T** block, size_t bytes, unsigned) {
  return fovea::toolkit::allocate_memory((void**)block, bytes, true, "cudaHostAlloc");
}
template <class T>
FOVEA_API cudaHostGetDevicePointer(T** on_device, void* on_host, unsigned) {
  *on_device = static_cast<T*>(on_host);
  return cudaSuccess;
}
FOVEA_API cudaFree(void* block) { return fovea::toolkit::free_memory(block, "cudaFree"); }
FOVEA_API cudaFreeAsync(void* block, cudaStream_t) { return cudaFree(block); }
FOVEA_API cudaFreeHost(void* block) { return fovea::toolkit::free_memory(block, "cudaFreeHost"); }
FOVEA_API cudaMemGetInfo(size_t* free, size_t* total) {
  *free = fovea::toolkit::free_device_bytes();
  *total = fovea::toolkit::total_device_bytes();
  return cudaSuccess;
}

// Copies.
FOVEA_API cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return fovea::toolkit::copy_rows({to, 0, __builtin_object_size(to, 0)},
                                   {from, 0, __builtin_object_size(from, 0)}, bytes, 1, kind,
                                   false);
}
FOVEA_API cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                          cudaStream_t = nullptr) {
  return fovea::toolkit::copy_rows({to}, {from}, bytes, 1, kind, true);
}
FOVEA_API cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                       size_t height, cudaMemcpyKind kind) {
  return fovea::toolkit::copy_rows({to, to_pitch}, {from, from_pitch}, width, height, kind, false);
}
FOVEA_API cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                            size_t width, size_t height, cudaMemcpyKind kind,
                            cudaStream_t = nullptr) {
  return fovea::toolkit::copy_rows({to, to_pitch}, {from, from_pitch}, width, height, kind, true);
}
FOVEA_API cudaMemset(void* to, int value, size_t bytes) {
  return fovea::toolkit::fill_rows({to}, value, bytes, 1);
}
FOVEA_API cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t = nullptr) {
  return cudaMemset(to, value, bytes);
}
FOVEA_API cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return fovea::toolkit::fill_rows({to, pitch}, value, width, height);
}

// Symbols: __device__ and __constant__ variables.
template <class T>
FOVEA_API cudaMemcpyToSymbol(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                             cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  return cudaMemcpy((char*)&symbol + offset, from, bytes, kind);
}
template <class T>
FOVEA_API cudaMemcpyFromSymbol(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                               cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  return cudaMemcpy(to, (const char*)&symbol + offset, bytes, kind);
}
template <class T>
FOVEA_API cudaMemcpyToSymbolAsync(const T& symbol, const void* from, size_t bytes,
                                  size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyHostToDevice,
                                  cudaStream_t = nullptr) {
  return cudaMemcpyAsync((char*)&symbol + offset, from, bytes, kind);
}
template <class T>
FOVEA_API cudaMemcpyFromSymbolAsync(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                    cudaMemcpyKind kind = cudaMemcpyDeviceToHost,
                                    cudaStream_t = nullptr) {
  return cudaMemcpyAsync(to, (const char*)&symbol + offset, bytes, kind);
}
template <class T>
FOVEA_API cudaGetSymbolAddress(void** address, const T& symbol) {
  fovea::toolkit::expose(&symbol);
  *address = (void*)&symbol;
  return cudaSuccess;
}
template <class T>
FOVEA_API cudaGetSymbolSize(size_t* bytes, const T&) {
  *bytes = sizeof(T);
  return cudaSuccess;
}

// Streams and events.
FOVEA_API cudaDeviceSynchronize() { return fovea::toolkit::synchronize(); }
FOVEA_API cudaThreadSynchronize() { return fovea::toolkit::synchronize(); }
FOVEA_API cudaDeviceReset() { return fovea::toolkit::synchronize(); }
FOVEA_API cudaStreamSynchronize(cudaStream_t) { return fovea::toolkit::synchronize(); }
FOVEA_API cudaStreamQuery(cudaStream_t) { return fovea::toolkit::synchronize(); }
FOVEA_API cudaEventSynchronize(cudaEvent_t) { return fovea::toolkit::synchronize(); }
FOVEA_API cudaEventQuery(cudaEvent_t) { return fovea::toolkit::synchronize(); }
FOVEA_API cudaStreamCreate(cudaStream_t* stream) {
  *stream = new CUstream_st;
  return cudaSuccess;
}
FOVEA_API cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return cudaStreamCreate(stream);
}
FOVEA_API cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
  return cudaStreamCreate(stream);
}
FOVEA_API cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = *greatest = 0;
  return cudaSuccess;
}
FOVEA_API cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}
FOVEA_API cudaLaunchHostFunc(cudaStream_t, cudaHostFn_t function, void* data) {
  fovea::toolkit::synchronize();
  function(data);
  return cudaSuccess;
}
FOVEA_API cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void* data,
                                unsigned) {
  function(stream, fovea::toolkit::synchronize(), data);
  return cudaSuccess;
}
FOVEA_API cudaEventCreate(cudaEvent_t* event, unsigned = 0) {
  *event = new CUevent_st;
  return cudaSuccess;
}
FOVEA_API cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return cudaEventCreate(event); }
FOVEA_API cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}
FOVEA_API cudaEventRecord(cudaEvent_t event, cudaStream_t = nullptr) {
  event->milliseconds = fovea::toolkit::milliseconds_now();
  return cudaSuccess;
}
FOVEA_API cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (start->milliseconds < 0 || end->milliseconds < 0)
    return fovea::toolkit::set_error(cudaErrorInvalidResourceHandle);
  *milliseconds = static_cast<float>(end->milliseconds - start->milliseconds);
  return cudaSuccess;
}

// The device. There is one.
FOVEA_API cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}
FOVEA_API cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}
FOVEA_API cudaSetDevice(int device) {
  return device == 0 ? cudaSuccess : fovea::toolkit::set_error(cudaErrorInvalidDevice);
}
FOVEA_API cudaChooseDevice(int* device, const cudaDeviceProp*) { return cudaGetDevice(device); }
FOVEA_API cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = fovea::toolkit::properties();
  return cudaSetDevice(device);
}
inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const cudaDeviceProp properties = fovea::toolkit::properties();
#define FOVEA_ATTRIBUTE_VALUE(name, member) static_cast<int>(properties.member),
  const int values[] = {FOVEA_ATTRIBUTES(FOVEA_ATTRIBUTE_VALUE)};
  *value = values[attribute];
  return cudaSetDevice(device);
}
FOVEA_API cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}
FOVEA_API cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

// Kernels.
template <class Kernel>
FOVEA_API cudaFuncGetAttributes(cudaFuncAttributes* attributes, Kernel) {
  *attributes = {};
  return cudaSuccess;
}
template <class Kernel>
FOVEA_API cudaFuncSetAttribute(Kernel* kernel, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (static_cast<size_t>(value) > fovea::toolkit::properties().sharedMemPerBlockOptin)
    return fovea::toolkit::set_error(cudaErrorInvalidValue);
  fovea::toolkit::allow_shared_bytes((const void*)kernel, value);
  return cudaSuccess;
}
template <class Kernel>
FOVEA_API cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel, int block_threads,
                                                        size_t shared_bytes) {
  *blocks = fovea::toolkit::resident_blocks(block_threads, shared_bytes);
  return cudaSuccess;
}
template <class Kernel>
FOVEA_API cudaOccupancyMaxPotentialBlockSize(int* blocks, int* block_threads, Kernel,
                                             size_t shared_bytes = 0, int most_threads = 0) {
  *block_threads = most_threads > 0 && most_threads < 256 ? most_threads : 256;
  *blocks = fovea::toolkit::properties().multiProcessorCount *
            fovea::toolkit::resident_blocks(*block_threads, shared_bytes);
  return cudaSuccess;
}

// Hints, which change only a GPU's speed.
#define FOVEA_HINT(name)           \
  template <class... Arguments>    \
  FOVEA_API name(Arguments&&...) { \
    return cudaSuccess;            \
  }

FOVEA_HINT(cudaMemPrefetchAsync)
FOVEA_HINT(cudaMemAdvise)
FOVEA_HINT(cudaStreamAttachMemAsync)
FOVEA_HINT(cudaStreamWaitEvent)
FOVEA_HINT(cudaHostRegister)
FOVEA_HINT(cudaHostUnregister)
FOVEA_HINT(cudaSetDeviceFlags)
FOVEA_HINT(cudaDeviceSetLimit)
FOVEA_HINT(cudaDeviceSetCacheConfig)
FOVEA_HINT(cudaFuncSetCacheConfig)
FOVEA_HINT(cudaProfilerStart)
FOVEA_HINT(cudaProfilerStop)
// NOLINTEND
