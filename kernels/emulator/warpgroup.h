// The PTX instructions behind kernels/cuda/warpgroup.cuh, which describes them.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/runtime/precision.h"

namespace fovea::kernels::emulator {

struct SharedFactor {
  /// The shared address of one 16-bit value, whose `place` is its row of A or its column of B.
  uint32_t address_of(int place, int depth) const;

  uint64_t descriptor;
  bool is_transposed;
};

/// A wgmma that has been issued. Its sums land only when the thread waits for its group.
struct PendingProduct {
  float* sums;
  int columns;
  SharedFactor a;
  SharedFactor b;
  int group;
  std::array<float, 64> results;
};

struct ProductQueue {
  std::vector<PendingProduct> pending;
  int committed_groups = 0;
  bool has_begun = false;
};

uint32_t shared_address(const void* pointer);

void begin_products();
void wgmma(Precision precision, int columns, float* sums, SharedFactor a, SharedFactor b);
void commit_products();
void wait_for_products(int groups_left);
void fence_async_proxy();
void sync_warpgroup();

}  // namespace fovea::kernels::emulator
