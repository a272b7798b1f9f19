#include "kernels/emulator/warpgroup.h"

#include <algorithm>
#include <cstring>

#include "kernels/emulator/tensor_cores.h"
#include "kernels/emulator/truncated_sum.h"
#include "kernels/emulator/unwatched.h"
#include "tensor/support/half.h"

namespace fovea::kernels::emulator {
namespace {

constexpr int kDepth = 16;
constexpr int kWarpRows = 16;
constexpr int kChunkValues = 8;
constexpr uint32_t kLineBytes = 128;

using Line = std::array<float, kDepth>;

int first_row_of_warp(const Unwatched& block) { return block->warp() % 4 * kWarpRows; }

/// A warp reads its own rows of A and all of B. Its lanes share out the checks of those chunks.
[[gnu::always_inline]] inline void watch_reads(const Unwatched& block, const SharedFactor& factor,
                                               int first, int places) {
  for (int chunk = block->lane(); chunk < places * kDepth / kChunkValues; chunk += kWarpSize) {
    const uint32_t address = factor.is_transposed
                                 ? factor.address_of(first + chunk / kDepth * 8, chunk % kDepth)
                                 : factor.address_of(first + chunk / 2, chunk % 2 * 8);
    const std::byte* bytes = block->shared_memory() + address;
    block.require_shared(bytes, "wgmma");
    block.access_chunk(bytes, kChunkBytes, /*is_write=*/false, nullptr);
    if (!block->is_fenced(address))
      block->fault("missing fence", __builtin_return_address(0),
                   "has wgmma read shared memory whose writer has passed no proxy fence since");
  }
}

[[gnu::always_inline]] inline void watch_reads(const Unwatched& block,
                                               const PendingProduct& product) {
  watch_reads(block, product.a, first_row_of_warp(block), kWarpRows);
  watch_reads(block, product.b, 0, product.columns);
}

Line read_line(const std::byte* shared, Precision precision, const SharedFactor& factor,
               int place) {
  Line line{};
  for (int depth = 0; depth < kDepth; ++depth) {
    uint16_t bits = 0;
    std::memcpy(&bits, shared + factor.address_of(place, depth), sizeof(bits));
    if (precision != Precision::Tf32) {
      line[depth] = precision == Precision::Bf16 ? from_bf16(bits) : from_fp16(bits);
    } else if (depth % 2 == 0) {  // A float takes two places, and its last 13 bits are ignored.
      uint32_t word = 0;
      std::memcpy(&word, shared + factor.address_of(place, depth), sizeof(word));
      line[depth] = std::bit_cast<float>(word & 0xFFFFE000);
    }
  }
  return line;
}

void multiply(const Unwatched& block, Precision precision, PendingProduct& product) {
  const std::byte* shared = block->shared_memory();
  const int row = first_row_of_warp(block) + block->lane() / 4;
  const Line upper = read_line(shared, precision, product.a, row);
  const Line lower = read_line(shared, precision, product.a, row + 8);
  for (int first = 0; first < product.columns; first += 8) {
    const int column = first + block->lane() % 4 * 2;
    const Line left = read_line(shared, precision, product.b, column);
    const Line right = read_line(shared, precision, product.b, column + 1);
    Floats total;
    std::memcpy(&total, &product.results[first / 2], sizeof(total));
    for (int half = 0; half < kDepth; half += 8) {
      Terms terms;
      terms.back() = total;
      for (int k = half; k < half + 8; ++k) {
        terms[k - half] = Floats{upper[k], upper[k], lower[k], lower[k]} *
                          Floats{left[k], right[k], left[k], right[k]};
      }
      total = truncated_sum(terms);
    }
    std::memcpy(&product.results[first / 2], &total, sizeof(total));
  }
}

/// Null if these sums are not waiting for a product.
const PendingProduct* latest_product(const ProductQueue& queue, const float* sums) {
  const PendingProduct* latest = nullptr;
  for (const PendingProduct& product : queue.pending) {
    if (product.sums == sums) latest = &product;
  }
  return latest;
}

size_t bytes_of_sums(const PendingProduct& product) { return product.columns / 2 * sizeof(float); }

}  // namespace

uint32_t SharedFactor::address_of(int place, int depth) const {
  const auto field = [&](int first_bit) {
    return static_cast<uint32_t>(descriptor >> first_bit & 0x3FFF) * 16;
  };
  const int line = is_transposed ? depth : place;
  const int along = is_transposed ? place : depth;
  const uint32_t address = field(0) + line / 8 * field(32) + line % 8 * kLineBytes +
                           along / 64 * field(16) + along % 64 * 2;
  return address ^ address / kLineBytes % 8 * 16;  // The swizzle.
}

uint32_t shared_address(const void* pointer) {
  return static_cast<const std::byte*>(pointer) - Block::running->shared_memory();
}

void begin_products() {
  const Unwatched block;
  if (architecture() != 90) block->fault("illegal instruction: only sm_90 has wgmma");
  block->share(kFullWarp, {}, {"wgmma.fence", 0});
  block->products().has_begun = true;
}

// The factors count as read both now and at the wait, and the sums are poison in between.
void wgmma(Precision precision, int columns, float* sums, SharedFactor a, SharedFactor b) {
  const Unwatched block;
  ProductQueue& queue = block->products();
  if (!queue.has_begun)
    block->fault("missing fence", __builtin_return_address(0),
                 "starts a group of wgmmas, which must begin with wgmma.fence");
  if (block->launch().block.volume() % 128 != 0) block->fault("wgmma needs whole warpgroups");
  if (precision == Precision::Tf32 && (a.is_transposed || b.is_transposed))
    block->fault("wgmma can transpose only 16-bit values");
  if (a.descriptor >> 62 != 1 || b.descriptor >> 62 != 1)
    block->fault("only wgmma's swizzle of 128 bytes is emulated");

  PendingProduct product{sums, columns, a, b, queue.committed_groups, {}};
  const PendingProduct* before = latest_product(queue, sums);
  std::memcpy(product.results.data(), before != nullptr ? before->results.data() : sums,
              bytes_of_sums(product));
  watch_reads(block, product);
  multiply(block, precision, product);
  queue.pending.push_back(product);
  std::memset(sums, emu_memory::kPoisonByte, bytes_of_sums(product));
}

void commit_products() {
  ProductQueue& queue = Block::running->products();
  queue.committed_groups += 1;
  queue.has_begun = false;
}

void wait_for_products(int groups_left) {
  const Unwatched block;
  ProductQueue& queue = block->products();
  const auto end = std::ranges::find_if(queue.pending, [&](const PendingProduct& product) {
    return product.group >= queue.committed_groups - groups_left;
  });
  for (auto product = queue.pending.begin(); product != end; ++product) {
    watch_reads(block, *product);
    if (latest_product(queue, product->sums) == &*product)
      std::memcpy(product->sums, product->results.data(), bytes_of_sums(*product));
  }
  queue.pending.erase(queue.pending.begin(), end);
}

void fence_async_proxy() { Unwatched()->fence_shared_writes(); }

}  // namespace fovea::kernels::emulator
