// A dense layer on a few images. Each weight is used so seldom that packing it would cost more than
// the arithmetic, so the results are dot products of rows where they lie.
#include "kernels/example.h"
#include "kernels/ops/matmul/matmul.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/matmul/cpu/dots.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

float dot(const float* a, const float* b, int64_t count) {
  constexpr int kSums = 4;  // Independent sums hide each other's delay.
  const Floats d;
  hn::Vec<Floats> sums[kSums] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  int64_t i = 0;
  while (i + kSums * kLanes <= count) {
#pragma GCC unroll 4
    for (auto& sum : sums) {
      sum = hn::MulAdd(hn::LoadU(d, a + i), load_streaming(d, b + i), sum);
      i += kLanes;
    }
  }
  float total = hn::GetLane(hn::SumOfLanes(d, (sums[0] + sums[1]) + (sums[2] + sums[3])));
  for (; i < count; ++i) total += a[i] * b[i];
  return total;
}

void matmul(const Matmul& call, const Context& /*context*/) {
  const MatrixView<float> a(call.a);
  const MatrixView<float> b(call.b);
  const OutputView<float> c(call.c);
  const float* bias = call.bias.data();
  parallel_ranges(b.columns, round_up(grain_for(a.columns), kWidestVector),
                  [&](int64_t begin, int64_t end) HWY_ATTR {
                    for (int64_t column = begin; column < end; ++column) {
                      for (int64_t row = 0; row < a.rows; ++row) {
                        c.store(row * b.columns + column,
                                dot(&a.at(row, 0), &b.at(0, column), a.columns) +
                                    (bias != nullptr ? bias[column] : 0));
                      }
                    }
                  });
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(matmul);

Matmul example(Example& draw) {
  const int64_t rows = draw.integer(1, 4);
  const int64_t columns = 8 + draw.size(70);
  const int64_t depth = draw.size(300);
  return {{draw.input({rows, depth})},
          {draw.input({columns, depth}), /*is_transposed=*/true},
          draw.optional_input({columns}),
          draw.output({rows, columns})};
}

const Row<Matmul> row({.name = "dots",
                       .rung = 2,
                       .supports =
                           [](const Matmul& call) {
                             return call.a.rows() <= 4 && call.a.batch() == 1 &&
                                    !call.a.is_transposed && call.b.is_transposed;
                           },
                       .launch = FOVEA_SIMD(matmul),
                       .example = example});

}  // namespace
}  // namespace fovea::kernels
#endif
