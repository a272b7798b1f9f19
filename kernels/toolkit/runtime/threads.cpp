// What a kernel's threads call: barriers, warp operations, atomics and fences.
#include <algorithm>
#include <cstring>

#include "kernels/emulator/source_lines.h"
#include "kernels/emulator/unwatched.h"
#include "kernels/toolkit/runtime/runtime.h"
#include "tensor/support/half.h"

namespace fovea::toolkit {
namespace {

Block& running_block(const void* code) {
  if (Block::running == nullptr)
    end_on_host("device function", code, "calls what only a kernel can");
  return *Block::running;
}

/// A lane whose source is outside its segment of `width` lanes keeps its own value.
int source_lane(Shuffle kind, int lane, int operand, int width) {
  const int first = lane & -width;
  operand &= kWarpSize - 1;
  switch (kind) {
    case Shuffle::Index: return first + (operand & (width - 1));
    case Shuffle::Up: return lane - operand >= first ? lane - operand : lane;
    case Shuffle::Down: return lane + operand < first + width ? lane + operand : lane;
    default: return (lane ^ operand) < first + width ? lane ^ operand : lane;
  }
}

/// The same among the lanes of a cooperative group, which are counted by their rank in it.
int source_in_group(Shuffle kind, int lane, int operand, unsigned mask) {
  const int rank = std::popcount(mask & ((1U << lane) - 1));
  const int size = std::popcount(mask);
  const int source = kind == Shuffle::Index
                         ? static_cast<int>(static_cast<unsigned>(operand) % size)
                         : source_lane(kind, rank, operand, kWarpSize);
  if (source >= size) return lane;
  for (int skipped = 0; skipped < source; ++skipped) mask &= mask - 1;
  return std::countr_zero(mask);
}

void warn_of_absent_lane(int lane, const void* code) {
  const Unwatched block;
  if (!runtime().program.warned.insert(code).second) return;
  warn(
      {"absent lane", source_line(code),
       fmt::format(
           "{} shuffles from lane {}, which has returned or does not exist; the value is undefined",
           block->describe_running(code), lane)});
}

int64_t combine(Vote kind, int64_t a, int64_t b) {
  switch (kind) {
    case Vote::Sum: return a + b;
    case Vote::Least: return std::min(a, b);
    case Vote::Most: return std::max(a, b);
    case Vote::And: return a & b;
    case Vote::Or: return a | b;
    default: return a ^ b;
  }
}

}  // namespace

int sync_block(bool vote) noexcept {
  return running_block(FOVEA_CALLER).sync_block({.code = FOVEA_CALLER}, vote);
}

void sync_warp(unsigned mask) noexcept {
  running_block(FOVEA_CALLER).meet({Meeting::Kind::Barrier, mask, {.code = FOVEA_CALLER}}, {});
}

unsigned active_mask() noexcept {
  const Meeting meeting{Meeting::Kind::Whoever, kFullWarp, {.code = FOVEA_CALLER}};
  return running_block(FOVEA_CALLER).meet(meeting, {}).lanes;
}

uint64_t shuffle_bits(Shuffle kind, unsigned mask, uint64_t bits, int operand, int width) noexcept {
  Block& block = running_block(FOVEA_CALLER);
  const Gathering warp =
      block.meet({Meeting::Kind::Shuffle, mask, {.code = FOVEA_CALLER}}, offer_of(bits));
  const int source = width == kByRank ? source_in_group(kind, block.lane(), operand, mask)
                                      : source_lane(kind, block.lane(), operand, width);
  // With a partial mask, reading past its end and dropping the value is the usual idiom.
  if ((mask >> source & 1) != 0 && (warp.lanes >> source & 1) == 0)
    warn_of_absent_lane(source, FOVEA_CALLER);
  return warp.from(source);
}

int64_t vote(Vote kind, unsigned mask, int64_t value) noexcept {
  const Meeting meeting{Meeting::Kind::Vote, mask, {.code = FOVEA_CALLER}};
  const Gathering warp = running_block(FOVEA_CALLER).meet(meeting, offer_of(value));
  const auto value_of = [&](int lane) { return static_cast<int64_t>(warp.from(lane)); };
  if (kind == Vote::Ballot || kind == Vote::Match) {
    unsigned lanes = 0;
    for_each_lane(warp.lanes, [&](int lane) {
      const bool counts = kind == Vote::Ballot ? value_of(lane) != 0 : value_of(lane) == value;
      lanes |= counts ? 1U << lane : 0;
    });
    return lanes;
  }
  int64_t total = value_of(std::countr_zero(warp.lanes));
  for_each_lane(warp.lanes & (warp.lanes - 1),
                [&](int lane) { total = combine(kind, total, value_of(lane)); });
  return total;
}

void fence(bool is_device_wide) noexcept { running_block(FOVEA_CALLER).fence(is_device_wide); }

// No other thread runs between these two, which makes them one atomic operation.
uint64_t begin_atomic(const void* address, size_t size, Atomic kind) noexcept {
  constexpr std::array kManners{Manner::Exchange, Manner::Sum, Manner::Update,
                                Manner::CompareAndSwap};
  running_block(FOVEA_CALLER);
  report(address, size, size, true, kManners[static_cast<size_t>(kind)]);
  uint64_t bits = 0;
  std::memcpy(&bits, address, size);
  return bits;
}

void end_atomic(void* address, size_t size, uint64_t bits) noexcept {
  const bool is_unchanged = std::memcmp(address, &bits, size) == 0;
  std::memcpy(address, &bits, size);
  if (is_unchanged) Block::running->yield(reinterpret_cast<uintptr_t>(address), FOVEA_CALLER);
}

void reach_end() noexcept { Block::running->reach_end(); }
bool is_on_device() noexcept { return Block::running != nullptr; }

void waive_step() noexcept {
  if (Block::running != nullptr && Block::running->counter() != nullptr)
    Block::running->counter()->waive_step(Block::running->thread());
}

uint64_t enter_loop() noexcept {
  return Block::running != nullptr ? Block::running->loop_turns() : 0;
}

void set_loop_turns(uint64_t turns) noexcept {
  if (Block::running != nullptr) Block::running->loop_turns() = turns;
}

uint16_t narrow(float value, bool is_bfloat) noexcept {
  return is_bfloat ? to_bf16(value) : to_fp16(value);
}
float widen(uint16_t bits, bool is_bfloat) noexcept {
  return is_bfloat ? from_bf16(bits) : from_fp16(bits);
}

}  // namespace fovea::toolkit
