// One launch over many tensors. Their addresses travel as the kernel's argument, so nothing has to
// be uploaded first, and each block looks up the tensor that it works on.
#pragma once

#include "kernels/cuda/launch.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

// Before CUDA 12.1, a kernel's arguments had to fit in 4 KB.
#if defined(CUDART_VERSION) && CUDART_VERSION < 12010
constexpr int kListCapacity = 64;
#else
constexpr int kListCapacity = 512;
#endif

/// An Entry has a `size`.
template <class Entry>
struct TensorList {
  static constexpr int64_t kBlockValues = int64_t{4} * kBlockThreads;

  /// Calls launch_list(list, geometry): once, unless there are more entries than a list holds.
  template <class LaunchList>
  static void over(const std::vector<Entry>& all, LaunchList launch_list) {
    for (auto next = all.begin(); next != all.end();) {
      TensorList list{};
      unsigned blocks = 0;
      for (; next != all.end() && list.count < kListCapacity; ++next, ++list.count) {
        list.entries[list.count] = *next;
        list.first_blocks[list.count] = blocks;
        blocks += blocks_for(next->size, kBlockValues);
      }
      launch_list(list, Geometry{blocks, kBlockThreads});
    }
  }

  /// The place in the list of this block's tensor.
  __device__ int find() const {
    int low = 0;
    for (int high = count; high - low > 1;) {
      const int middle = (low + high) / 2;
      (first_blocks[middle] <= blockIdx.x ? low : high) = middle;
    }
    return low;
  }

  /// Calls visit(index) for this thread's values of that tensor.
  template <class Visit>
  __device__ void for_my_values(int place, Visit visit) const {
    const int64_t first = (blockIdx.x - first_blocks[place]) * kBlockValues;
    const int64_t end = min(first + kBlockValues, entries[place].size);
#pragma unroll 4
    for (int64_t i = first + threadIdx.x; i < end; i += kBlockThreads) visit(i);
  }

  int count;
  unsigned first_blocks[kListCapacity];
  Entry entries[kListCapacity];
};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
