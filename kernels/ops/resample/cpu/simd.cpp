// Vectors across the channels. Each column's terms are listed once, and serve every row.
#include <span>

#include "kernels/ops/resample/resample.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/resample/cpu/simd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

struct Term {
  int64_t offset;
  float weight;
};

/// For each row or column that is written. `stride` is that of the axis in the tensor that is read.
std::vector<std::vector<Term>> terms_along(const AxisMap& axis, bool is_gradient, int64_t stride) {
  std::vector<std::vector<Term>> all(is_gradient ? axis.input : axis.output);
  for (int i = 0; i < std::ssize(all); ++i) {
    Resample::for_each_term<float>(axis, is_gradient, i, [&](int index, float weight) {
      all[i].push_back({index * stride, weight});
    });
  }
  return all;
}

HWY_INLINE void sum_terms(const float* image, std::span<const Term> rows,
                          std::span<const Term> columns, int64_t channels, float fill, float* to,
                          bool accumulate) {
  const float start = rows.empty() || columns.empty() ? fill : 0;
  for_each_vector(0, channels, [=](auto d, int64_t c) HWY_ATTR {
    auto sum = hn::Set(d, start);
    for (const Term& row : rows) {
      for (const Term& column : columns) {
        sum = hn::MulAdd(hn::LoadU(d, image + row.offset + column.offset + c),
                         hn::Set(d, row.weight * column.weight), sum);
      }
    }
    store(d, sum, to + c, accumulate);
  });
}

void resample(const Resample& call, const Context& /*context*/) {
  const Nhwc source = image_sizes(Resample::kName, call.from.shape());
  const auto rows = terms_along(call.rows, call.is_gradient, source.width * source.channels);
  const auto columns = terms_along(call.columns, call.is_gradient, source.channels);
  const int64_t height = std::ssize(rows);
  const int64_t row_floats = std::ssize(columns) * source.channels;
  const float* from = call.from.data();
  const OutputView<float> to(call.to);
  const auto resample_rows = [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t row = begin; row < end; ++row) {
      float* pixel = to.data + row * row_floats;
      for (const std::vector<Term>& column : columns) {
        sum_terms(from + source.index(row / height, 0, 0, 0), rows[row % height], column,
                  source.channels, call.fill, pixel, to.accumulate);
        pixel += source.channels;
      }
    }
  };
  parallel_ranges(source.batch * height, grain_for(row_floats), resample_rows);
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(resample);
const Row<Resample> row({.name = "simd", .launch = FOVEA_SIMD(resample)});

}  // namespace
}  // namespace fovea::kernels
#endif
