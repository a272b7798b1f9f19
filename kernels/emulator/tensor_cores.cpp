#include "kernels/emulator/tensor_cores.h"

#include <cstring>

#include "kernels/emulator/truncated_sum.h"
#include "kernels/emulator/unwatched.h"
#include "tensor/error.h"
#include "tensor/support/half.h"

namespace fovea::kernels::emulator {
namespace {

// Their addresses stand for the instructions when traffic is counted.
constexpr char kLoadMatrices = 0;
constexpr char kCopyRead = 0;
constexpr char kCopyWrite = 0;

/// A register's two values. One of tf32 has only the first,
/// whose last 13 bits the hardware ignores.
[[gnu::always_inline]] inline std::array<float, 2> decode(Precision precision, uint32_t bits) {
  if (precision == Precision::Tf32) return {std::bit_cast<float>(bits & 0xFFFFE000), 0};
  const auto widen = precision == Precision::Bf16 ? from_bf16 : from_fp16;
  return {widen(bits & 0xFFFF), widen(bits >> 16)};
}

/// One lane's share of the factors: two values for each half of the depth.
struct Factors {
  float a[2][4];  ///< Of its group's row, and of the row 8 further down.
  float b[4];     ///< Of its group's column.
};

}  // namespace

int architecture() { return settings().card.architecture; }

void mma(Precision precision, int halves, float* sums, const uint32_t* a, const uint32_t* b) {
  const Unwatched block;
  if (architecture() < 80 && (precision != Precision::Fp16 || halves != 1)) {
    block->fault(fmt::format("illegal instruction: {} has no such mma in {}",
                             settings().card.name(), to_string(precision)));
  }
  Factors mine{};
  for (int64_t half = 0; half < halves; ++half) {
    std::ranges::copy(decode(precision, a[2 * half]), &mine.a[0][2 * half]);
    std::ranges::copy(decode(precision, a[2 * half + 1]), &mine.a[1][2 * half]);
    std::ranges::copy(decode(precision, b[half]), &mine.b[2 * half]);
  }
  const int lane = block->lane();
  if (lane == 0 && block->counter() != nullptr) block->counter()->add_mma();
  const Offer* warp = block->share(kFullWarp, std::bit_cast<Offer>(mine), {"mma", 0});

  // Each half of the depth is one addition: of the sum so far, and of 8 exact products.
  Floats total{sums[0], sums[1], sums[2], sums[3]};
  for (int half = 0; half < halves; ++half) {
    Terms terms;
    terms.back() = total;
    // The four lanes of a group hold one row of A, or one column of B, between them.
    for (int member = 0; member < 4; ++member) {
      const auto rows = std::bit_cast<Factors>(warp[lane / 4 * 4 + member]);
      const auto left = std::bit_cast<Factors>(warp[lane % 4 * 8 + member]);
      const auto right = std::bit_cast<Factors>(warp[lane % 4 * 8 + 4 + member]);
      for (int i = 0; i < 2; ++i) {
        const int k = 2 * half + i;
        terms[2 * member + i] = Floats{rows.a[0][k], rows.a[0][k], rows.a[1][k], rows.a[1][k]} *
                                Floats{left.b[k], right.b[k], left.b[k], right.b[k]};
      }
    }
    total = truncated_sum(terms);
  }
  std::memcpy(sums, &total, sizeof(total));
}

void load_matrices(const void* row, bool transposed, uint32_t* registers) {
  const Unwatched block;
  block.require_shared(row, "ldmatrix");
  block.access_chunk(row, kChunkBytes, /*is_write=*/false, &kLoadMatrices);
  Offer mine{};
  std::memcpy(mine.data(), row, kChunkBytes);
  const int group = block->lane() / 4;
  const int64_t member = block->lane() % 4;
  const Offer* rows = block->share(kFullWarp, mine, {"ldmatrix", transposed ? 1 : 0});

  for (int matrix = 0; matrix < 4; ++matrix, rows += 8) {
    const auto in_my_column = [&](int64_t r) {
      return rows[r][group / 2] >> (group % 2 * 16) & 0xFFFF;
    };
    registers[matrix] = transposed ? in_my_column(2 * member) | in_my_column(2 * member + 1) << 16
                                   : rows[group][member];
  }
}

// The destination is unusable from now until the wait. So it is poisoned now, and counts as written
// both now and then.
void copy_async(void* to_shared, const void* from_global, bool is_present) {
  const Unwatched block;
  if (architecture() < 80) block->fault("illegal instruction: sm_75 has no cp.async");
  block.require_shared(to_shared, "cp.async");
  block.access_chunk(from_global, is_present ? kChunkBytes : 0, /*is_write=*/false, &kCopyRead);
  block.access_chunk(to_shared, kChunkBytes, /*is_write=*/true, &kCopyWrite);
  CopyQueue& queue = block->copies();
  PendingCopy& copy =
      queue.pending.emplace_back(PendingCopy{to_shared, {}, queue.committed_groups});
  if (is_present) std::memcpy(copy.bytes.data(), from_global, kChunkBytes);
  std::memset(to_shared, emu_memory::kPoisonByte, kChunkBytes);
}

void commit_copies() { Block::running->copies().committed_groups += 1; }

void wait_for_copies(int groups_left) {
  const Unwatched block;
  CopyQueue& queue = block->copies();
  auto copy = queue.pending.begin();
  for (; copy != queue.pending.end() && copy->group < queue.committed_groups - groups_left;
       ++copy) {
    block.access_chunk(copy->to, kChunkBytes, /*is_write=*/true, nullptr);
    std::memcpy(copy->to, copy->bytes.data(), kChunkBytes);
  }
  queue.pending.erase(queue.pending.begin(), copy);
}

uint32_t round_to_tf32(uint32_t bits) {
  const Unwatched block;
  return std::bit_cast<uint32_t>(round_to(Precision::Tf32, std::bit_cast<float>(bits)));
}

}  // namespace fovea::kernels::emulator
