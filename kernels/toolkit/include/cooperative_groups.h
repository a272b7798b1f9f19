// Cooperative groups: a grid, a block, or some lanes of a warp.
#pragma once

// NOLINTBEGIN: these are CUDA's own names and signatures, in C++17.
namespace cooperative_groups {
namespace details {

FOVEA_INLINE unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }
FOVEA_INLINE unsigned rank_in_block() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
FOVEA_INLINE unsigned lane() { return rank_in_block() % warpSize; }

}  // namespace details

/// A block, or the lanes of a mask.
class thread_group {
 public:
  FOVEA_INLINE void sync() const { mask_ == 0 ? __syncthreads() : __syncwarp(mask_); }
  unsigned size() const { return size_; }
  unsigned num_threads() const { return size_; }
  unsigned thread_rank() const { return rank_; }

  /// The lanes of the tile of `size` threads that this thread is in.
  unsigned tile_mask(unsigned size) const {
    const unsigned in_warp = fovea::toolkit::select(mask_ == 0, 0xFFFFFFFF, mask_);
    return __match_any_sync(in_warp, rank_ / size);
  }

 protected:
  thread_group(unsigned mask, unsigned size, unsigned rank)
      : mask_(mask), size_(size), rank_(rank) {}

  unsigned mask_;  ///< 0 for a block.
  unsigned size_;
  unsigned rank_;
};

class thread_block : public thread_group {
 public:
  thread_block() : thread_group(0, details::block_size(), details::rank_in_block()) {}

  FOVEA_INLINE static void sync() { __syncthreads(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 group_dim() { return blockDim; }
  static dim3 dim_threads() { return blockDim; }
};

class grid_group {
 public:
  FOVEA_INLINE static void sync() { fovea::toolkit::sync_grid(); }
  static bool is_valid() { return true; }
  static unsigned long long num_blocks() { return 1ULL * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long block_rank() {
    return (1ULL * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static unsigned long long size() { return num_blocks() * details::block_size(); }
  static unsigned long long num_threads() { return size(); }
  static unsigned long long thread_rank() {
    return block_rank() * details::block_size() + details::rank_in_block();
  }
  static dim3 group_dim() { return gridDim; }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 block_index() { return blockIdx; }
};

/// Some lanes of a warp, numbered from 0.
class coalesced_group : public thread_group {
 public:
  explicit coalesced_group(unsigned mask, unsigned groups = 1, unsigned group = 0)
      : thread_group(mask, __popc(mask), __popc(mask & ((1U << details::lane()) - 1))),
        groups_(groups),
        group_(group) {}

  FOVEA_INLINE void sync() const { __syncwarp(mask_); }
  unsigned meta_group_size() const { return groups_; }
  unsigned meta_group_rank() const { return group_; }

#define FOVEA_GROUP_SHUFFLE(name, kind)                            \
  template <class T>                                               \
  FOVEA_INLINE T name(T value, int operand) const {                \
    return shuffle(fovea::toolkit::Shuffle::kind, value, operand); \
  }

  FOVEA_GROUP_SHUFFLE(shfl, Index)
  FOVEA_GROUP_SHUFFLE(shfl_up, Up)
  FOVEA_GROUP_SHUFFLE(shfl_down, Down)
  FOVEA_GROUP_SHUFFLE(shfl_xor, Xor)

  FOVEA_INLINE int any(int predicate) const { return __any_sync(mask_, predicate); }
  FOVEA_INLINE int all(int predicate) const { return __all_sync(mask_, predicate); }
  FOVEA_INLINE unsigned ballot(int predicate) const {
    return __reduce_or_sync(mask_, unsigned{predicate != 0} << rank_);
  }
  template <class T>
  FOVEA_INLINE unsigned match_any(T value) const {
    return __reduce_or_sync(lanes_with(value), 1U << rank_);
  }
  template <class T>
  FOVEA_INLINE unsigned match_all(T value, int& are_equal) const {
    are_equal = lanes_with(value) == mask_;
    return ballot(are_equal);
  }
  template <class T>
  FOVEA_INLINE unsigned lanes_with(T value) const {
    return __match_any_sync(mask_, value);
  }

 private:
  template <class T>
  FOVEA_INLINE T shuffle(fovea::toolkit::Shuffle kind, T value, int operand) const {
    using namespace fovea::toolkit;
    if constexpr (sizeof(T) <= 8) {
      return fovea::toolkit::shuffle(kind, mask_, value, operand, kByRank);
    } else {
      uint64_t words[(sizeof(T) + 7) / 8] = {};
      __builtin_memcpy(words, &value, sizeof(T));
      for (uint64_t& word : words) word = shuffle_bits(kind, mask_, word, operand, kByRank);
      __builtin_memcpy(&value, words, sizeof(T));
      return value;
    }
  }

  unsigned groups_;
  unsigned group_;
};

template <unsigned kSize, class Parent = void>
class thread_block_tile : public thread_block_tile<kSize> {
 public:
  using thread_block_tile<kSize>::thread_block_tile;
};

template <unsigned kSize>
class thread_block_tile<kSize, void> : public coalesced_group {
  static_assert(kSize <= warpSize, "the emulator has no tiles of more than 32 threads");

 public:
  thread_block_tile(unsigned parent_size, unsigned parent_rank)
      : coalesced_group(0xFFFFFFFF >> (warpSize - kSize) << (details::lane() & -kSize),
                        (parent_size + kSize - 1) / kSize, parent_rank / kSize) {}

  static constexpr unsigned size() { return kSize; }
  static constexpr unsigned num_threads() { return kSize; }
};

inline thread_block this_thread_block() { return {}; }
inline grid_group this_grid() { return {}; }
inline thread_block_tile<1> this_thread() { return {1, 0}; }
FOVEA_INLINE coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }

template <unsigned kSize, class Parent>
thread_block_tile<kSize, Parent> tiled_partition(const Parent& parent) {
  return {parent.size(), parent.thread_rank()};
}
FOVEA_INLINE coalesced_group tiled_partition(const thread_group& parent, unsigned size) {
  return coalesced_group(parent.tile_mask(size), (parent.size() + size - 1) / size,
                         parent.thread_rank() / size);
}
template <class Label>
FOVEA_INLINE coalesced_group labeled_partition(const coalesced_group& parent, Label label) {
  return coalesced_group(parent.lanes_with(label));
}
FOVEA_INLINE coalesced_group binary_partition(const coalesced_group& parent, bool side) {
  return labeled_partition(parent, side);
}

template <class Group>
FOVEA_INLINE void sync(const Group& group) {
  group.sync();
}
template <class Group>
FOVEA_INLINE void synchronize(const Group& group) {
  group.sync();
}

#define FOVEA_GROUP_OPERATION(name, result)         \
  template <class T>                                \
  struct name {                                     \
    T operator()(T a, T b) const { return result; } \
  };

FOVEA_GROUP_OPERATION(plus, a + b)
FOVEA_GROUP_OPERATION(less, fovea::toolkit::select(b < a, b, a))
FOVEA_GROUP_OPERATION(greater, fovea::toolkit::select(a < b, b, a))
FOVEA_GROUP_OPERATION(bit_and, a& b)
FOVEA_GROUP_OPERATION(bit_or, a | b)
FOVEA_GROUP_OPERATION(bit_xor, a ^ b)

template <class T, class Operation = plus<T>>
FOVEA_INLINE T inclusive_scan(const coalesced_group& group, T value, Operation operation = {}) {
  for (unsigned distance = 1; distance < group.size(); distance *= 2) {
    const T sum = operation(group.shfl_up(value, distance), value);
    value = fovea::toolkit::select(group.thread_rank() >= distance, sum, value);
  }
  return value;
}

template <class T, class Operation = plus<T>>
FOVEA_INLINE T exclusive_scan(const coalesced_group& group, T value, Operation operation = {}) {
  const T before = group.shfl_up(inclusive_scan(group, value, operation), 1);
  return fovea::toolkit::select(group.thread_rank() > 0, before, T{});
}

template <class T, class Operation>
FOVEA_INLINE T reduce(const coalesced_group& group, T value, Operation operation) {
  return group.shfl(inclusive_scan(group, value, operation), group.size() - 1);
}

/// The threads share the copying, which is done at once. It is wait() that makes it safe to read.
template <class Group, class T>
FOVEA_INLINE void memcpy_async(const Group& group, T* to, const T* from, size_t bytes) {
  for (size_t i = group.thread_rank(); i < bytes / sizeof(T); i += group.size()) to[i] = from[i];
}
template <class Group>
FOVEA_INLINE void wait(const Group& group) {
  group.sync();
}

}  // namespace cooperative_groups
// NOLINTEND
