// A matrix product on the micro-kernel. A task packs a panel of B a piece at a time, small enough
// to stay in the cache while all of the task's rows of A pass it.
#include <array>

#include "kernels/cpu/scratch.h"
#include "kernels/ops/matmul/matmul.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/matmul/cpu/panels.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kTaskRows = 96;
constexpr int64_t kPieceDepth = 256;

void multiply_block(const Matmul& call, int64_t matrix, int64_t first_row, int64_t first_column) {
  thread_local Scratch scratch;
  const MatrixView a = MatrixView<float>(call.a)[matrix];
  const MatrixView b = MatrixView<float>(call.b)[matrix];
  const auto rows = static_cast<size_t>(std::min(kTaskRows, a.rows - first_row));
  const int64_t columns = std::min(kPanelColumns, b.columns - first_column);

  std::array<int64_t, kTaskRows> a_rows;
  std::array<int64_t, kTaskRows> c_rows;
  for (int64_t i = 0; i < kTaskRows; ++i) {
    a_rows[i] = (first_row + i) * a.row_stride;
    c_rows[i] = (matrix * a.rows + first_row + i) * b.columns + first_column;
  }
  Product product{call.c.tensor.data(), std::span(c_rows).first(rows), call.c.accumulate,
                  call.bias ? call.bias.data() + first_column : nullptr};
  float* packed = scratch.floats(kPieceDepth * kPanelColumns);

  for (int64_t done = 0; done < a.columns; done += kPieceDepth) {
    const int64_t depth = std::min(kPieceDepth, a.columns - done);
    const std::array run{done * a.column_stride};
    pack_panel(&b.at(done, first_column), depth, b.row_stride, columns, b.column_stride, packed);
    multiply_panel({a.data, std::span(a_rows).first(rows), run, depth, a.column_stride},
                   {packed, columns}, product);
    product.accumulate = true;
    product.bias = nullptr;
  }
}

void matmul(const Matmul& call, const Context& /*context*/) {
  const int64_t panels = ceil_div(call.b.columns(), kPanelColumns);
  const int64_t blocks = ceil_div(call.a.rows(), kTaskRows);
  parallel_for(call.a.batch() * blocks * panels, [&](int64_t task) HWY_ATTR {
    multiply_block(call, task / panels / blocks, task / panels % blocks * kTaskRows,
                   task % panels * kPanelColumns);
  });
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(matmul);
const Row<Matmul> row({.name = "panels", .launch = FOVEA_SIMD(matmul)});

}  // namespace
}  // namespace fovea::kernels
#endif
