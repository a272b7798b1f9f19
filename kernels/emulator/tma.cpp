// A copy is done at once, but its bytes are out of bounds to each thread until that thread has seen
// the end of its mbarrier's phase.
#include "kernels/emulator/tma.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "kernels/emulator/tensor_cores.h"
#include "kernels/emulator/unwatched.h"

namespace fovea::kernels::emulator {
namespace {

constexpr int kLineChunks = 8;

int chunk_values(const BoxedTensor& map) { return 16 / map.value_bytes(); }

bool is_legal(const BoxedTensor::Walk& walk, int size) {
  const auto is_near = [](int corner) {
    return corner >= -BoxedTensor::kFarthestCorner - 1 && corner <= BoxedTensor::kFarthestCorner;
  };
  return walk.stride >= 1 && walk.stride <= BoxedTensor::kLongestStride &&
         walk.first <= walk.last && is_near(walk.first) && is_near(walk.last - (size - 1));
}

Mbarrier& state_of(const Unwatched& block, const uint64_t* barrier) {
  const auto found = block->mbarriers().find(barrier);
  if (found == block->mbarriers().end())
    block->fault("an mbarrier is used before it is initialised");
  return found->second;
}

/// It counts as read, so that a barrier must come between its initialisation and this use.
[[gnu::always_inline]] inline Mbarrier& use(const Unwatched& block, const uint64_t* barrier) {
  block->access({reinterpret_cast<uintptr_t>(barrier), sizeof(*barrier), sizeof(*barrier), false,
                 __builtin_return_address(0), nullptr});
  return state_of(block, barrier);
}

void end_phase_if_complete(const Unwatched& block, Mbarrier& state) {
  if (state.arrived < state.arrivals || state.awaited_bytes != 0) return;
  state.arrived = 0;
  state.phase += 1;
  state.ended = state.arriving;
  block->wake_mbarrier_waiters();
}

[[gnu::always_inline]] inline void arrive_at(const Unwatched& block, Mbarrier& state, int bytes) {
  if (++state.arrived > state.arrivals)
    block->fault("too many arrivals", __builtin_return_address(0),
                 "arrives at an mbarrier that has all its threads");
  if (Ordering* ordering = block->ordering()) ordering->arrive(block->thread(), state.arriving);
  state.awaited_bytes += bytes;
  end_phase_if_complete(block, state);
}

[[gnu::always_inline]] inline void wait_at(const Unwatched& block, Mbarrier& state,
                                           unsigned parity) {
  while (state.phase % 2 == static_cast<int>(parity))
    block->wait_at_mbarrier(state, __builtin_return_address(0));
  state.phases_seen[block->thread()] = state.phase;
  if (Ordering* ordering = block->ordering()) ordering->learn(block->thread(), state.ended);
}

BoxCorner next_line(const BoxedTensor& map, BoxCorner at) {
  if (map.is_patches) {
    at.column += map.across.stride;
    if (at.column <= map.across.last) return at;
    at.column = map.across.first;
    at.row += map.down.stride;
    if (at.row <= map.down.last) return at;
    at.row = map.down.first;
  }
  at.image += 1;
  return at;
}

/// Null outside the tensor.
const std::byte* address_of(const BoxedTensor& map, BoxCorner at) {
  const auto within = [](int place, int size) { return place >= 0 && place < size; };
  if (!within(at.image, map.images) || !within(at.row, map.height) ||
      !within(at.column, map.width) || !within(at.channel, map.channels))
    return nullptr;
  const int64_t pixel = (int64_t{at.image} * map.height + at.row) * map.width + at.column;
  return static_cast<const std::byte*>(map.data) +
         (pixel * map.channels + at.channel) * map.value_bytes();
}

void copy_chunk(std::byte* to, const std::byte* from, bool is_tf32) {
  std::array<uint32_t, 4> words{};
  if (from != nullptr) std::memcpy(words.data(), from, kChunkBytes);
  for (uint32_t& word : words) {
    if (is_tf32 && std::isfinite(std::bit_cast<float>(word)))
      word = (word + 0xFFF + (word >> 13 & 1)) & 0xFFFFE000;
  }
  std::memcpy(to, words.data(), kChunkBytes);
}

[[gnu::always_inline]] inline void copy(const Unwatched& block, void* to, const BoxedTensor& map,
                                        BoxCorner at, int down, int across, uint64_t* barrier) {
  block.require_shared(to, "TMA");
  if (reinterpret_cast<uintptr_t>(to) % 1024 != 0)
    block->fault("a swizzled box must be aligned to 1024 bytes");
  Mbarrier& state = use(block, barrier);
  for (int line = 0; line < map.lines; ++line, at = next_line(map, at)) {
    for (int chunk = 0; chunk < kLineChunks; ++chunk) {
      const std::byte* from = address_of(map, {at.image, at.row + down, at.column + across,
                                               at.channel + chunk * chunk_values(map)});
      std::byte* place =
          static_cast<std::byte*>(to) + (line * kLineChunks + (chunk ^ line % 8)) * kChunkBytes;
      block.access_chunk(from, from != nullptr ? kChunkBytes : 0, /*is_write=*/false, nullptr);
      block.access_chunk(place, kChunkBytes, /*is_write=*/true, nullptr);
      copy_chunk(place, from, map.is_tf32);
      block->hand_to_mbarrier(place, state);
    }
  }
  state.awaited_bytes -= map.lines * kLineChunks * static_cast<int>(kChunkBytes);
  end_phase_if_complete(block, state);
}

}  // namespace

BoxedTensor tensor_map(const BoxedTensor& tensor) {
  if (reinterpret_cast<uintptr_t>(tensor.data) % kChunkBytes != 0 ||
      tensor.channels % chunk_values(tensor) != 0)
    fail("illegal tensor map: its address and its pixels must be multiples of 16 bytes");
  if (std::min({tensor.images, tensor.height, tensor.width, tensor.channels, tensor.lines}) < 1 ||
      tensor.lines > (tensor.is_patches ? 1024 : 256))
    fail("illegal tensor map: a size is 0, or the box is too long");
  if (tensor.is_patches &&
      (!is_legal(tensor.down, tensor.height) || !is_legal(tensor.across, tensor.width)))
    fail("illegal tensor map: a corner or a stride is out of range");
  return tensor;
}

void init_mbarrier(uint64_t* barrier, int arrivals) {
  const Unwatched block;
  if (architecture() < 90) block->fault("illegal instruction: only sm_90 has TMA");
  block.require_shared(barrier, "mbarrier");
  block->access({reinterpret_cast<uintptr_t>(barrier), sizeof(*barrier), sizeof(*barrier), true,
                 __builtin_return_address(0), nullptr});
  block->mbarriers().insert_or_assign(barrier, Mbarrier(arrivals, block->launch().block.volume()));
}

void arrive_and_expect(uint64_t* barrier, int bytes) {
  const Unwatched block;
  arrive_at(block, use(block, barrier), bytes);
}

void wait_for_phase(uint64_t* barrier, unsigned parity) {
  const Unwatched block;
  wait_at(block, use(block, barrier), parity);
}

// It behaves as an mbarrier that all of the warpgroup arrive at and wait for.
void sync_warpgroup() {
  constexpr int kThreads = 4 * kWarpSize;
  static constexpr std::array<char, kMaxBlockThreads / kThreads> kNames{};
  const Unwatched block;
  Mbarrier& state = block->mbarriers()
                        .try_emplace(&kNames[block->thread() / kThreads], kThreads,
                                     block->launch().block.volume())
                        .first->second;
  const unsigned parity = state.phase % 2;
  arrive_at(block, state, 0);
  wait_at(block, state, parity);
}

void copy_box(void* to, const BoxedTensor& map, BoxCorner at, uint64_t* barrier) {
  const Unwatched block;
  if (map.is_patches) block->fault("a map of patches needs copy_patches");
  copy(block, to, map, at, 0, 0, barrier);
}

void copy_patches(void* to, const BoxedTensor& map, BoxCorner at, uint16_t down, uint16_t across,
                  uint64_t* barrier) {
  const Unwatched block;
  if (!map.is_patches || at.row < map.down.first || at.row > map.down.last ||
      at.column < map.across.first || at.column > map.across.last || std::max(down, across) > 255)
    block->fault("copy_patches must start within its map's walks, and shift by under 256");
  copy(block, to, map, at, down, across, barrier);
}

}  // namespace fovea::kernels::emulator
