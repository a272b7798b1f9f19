// Long columns are cut into slices by shape alone, and the slices' results are reduced in turn.
// That gives threads work, keeps the bits fixed, and rounds less than one long sum.
#include "kernels/cpu/scratch.h"
#include "kernels/ops/reduce/reduce.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/reduce/cpu/simd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

struct Sizes {
  int64_t matrices;
  int64_t rows;
  int64_t columns;

  int64_t slice_rows() const { return columns == 1 ? 4096 : 256; }
  int64_t slices() const { return ceil_div(rows, slice_rows()); }
};

template <class V>
HWY_INLINE V combine(ReduceKind kind, V a, V b) {
  return kind == ReduceKind::Sum ? hn::Add(a, b) : max_or_nan(a, b);
}

/// The values of x, each times its factor if there are any.
struct Terms {
  Terms from(int64_t index) const {
    return {x + index, factor != nullptr ? factor + index : factor};
  }

  template <class D>
  HWY_INLINE hn::Vec<D> at(D d, int64_t index) const {
    const auto value = load_streaming(d, x + index);
    return factor != nullptr ? value * load_streaming(d, factor + index) : value;
  }

  void copy(int64_t count, float* to) const {
    for_each_vector(0, count,
                    [&](auto d, int64_t i) HWY_ATTR { hn::StoreU(this->at(d, i), d, to + i); });
  }

  const float* x;
  const float* factor = nullptr;
};

/// Leaves each column's result in `results`.
void reduce_rows(ReduceKind kind, Terms x, int64_t rows, int64_t columns, float* results) {
  x.copy(columns, results);
  constexpr int64_t kRowsAtOnce = 8;  // Their result stays in a register.
  for (int64_t first = 1; first < rows; first += kRowsAtOnce) {
    const int64_t end = std::min(rows, first + kRowsAtOnce);
    for_each_vector(0, columns, [=](auto d, int64_t c) HWY_ATTR {
      auto result = x.at(d, first * columns + c);
      for (int64_t row = first + 1; row < end; ++row)
        result = combine(kind, result, x.at(d, row * columns + c));
      hn::StoreU(combine(kind, hn::LoadU(d, results + c), result), d, results + c);
    });
  }
}

/// A single column has no vectors across it, so it is folded into a wider matrix first.
float reduce_adjacent(ReduceKind kind, Terms x, int64_t count) {
  constexpr int64_t kFold = 2 * kWidestVector;
  float folded[2 * kFold] = {};
  const int64_t folded_count = count >= kFold ? kFold : 0;
  if (count >= kFold) reduce_rows(kind, x, count / kFold, kFold, folded);
  x.from(count / kFold * kFold).copy(count % kFold, folded + folded_count);
  float result = 0;
  reduce_rows(kind, {folded}, folded_count + count % kFold, 1, &result);
  return result;
}

/// Writes [matrices, slices, columns].
void reduce_slices(ReduceKind kind, Sizes sizes, Terms x, float scale, OutputView<float> y) {
  const int64_t columns = sizes.columns;
  const int64_t slices = sizes.slices();
  const int64_t grain = grain_for(std::min(sizes.rows, sizes.slice_rows()) * columns);
  parallel_ranges(sizes.matrices * slices, grain, [&](int64_t begin, int64_t end) HWY_ATTR {
    thread_local Scratch scratch;
    float* results = scratch.floats(columns);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first_row = task % slices * sizes.slice_rows();
      const int64_t rows = std::min(sizes.slice_rows(), sizes.rows - first_row);
      const Terms slice = x.from((task / slices * sizes.rows + first_row) * columns);
      if (columns == 1) {
        *results = reduce_adjacent(kind, slice, rows);
      } else {
        reduce_rows(kind, slice, rows, columns, results);
      }
      for_each_vector(0, columns, [=, to = y.data + task * columns](auto d, int64_t c) HWY_ATTR {
        store(d, hn::LoadU(d, results + c) * hn::Set(d, scale), to + c, y.accumulate);
      });
    }
  });
}

void reduce(const Reduce& call, const Context& /*context*/) {
  Tensor x = call.x;
  const float* factor = call.factor.data();
  Sizes sizes{x.dim(0), x.dim(1), x.dim(2)};
  while (sizes.slices() > 1) {
    const Tensor partial = x.new_empty({sizes.matrices, sizes.slices(), sizes.columns});
    reduce_slices(call.kind, sizes, {x.data(), std::exchange(factor, nullptr)}, 1,
                  OutputView(partial.data()));
    sizes.rows = sizes.slices();
    x = partial;
  }
  reduce_slices(call.kind, sizes, {x.data(), factor}, static_cast<float>(call.scale),
                OutputView<float>(call.y));
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(reduce);
const Row<Reduce> row({.name = "simd", .launch = FOVEA_SIMD(reduce)});

}  // namespace
}  // namespace fovea::kernels
#endif
