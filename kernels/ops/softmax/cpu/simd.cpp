// Vectors along each row.
#include <cmath>

#include "kernels/ops/softmax/softmax.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/softmax/cpu/simd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

/// The sum of term(d, i) over a row.
template <class Term>
HWY_INLINE float sum_over(int64_t width, const Term& term) {
  const Floats d;
  auto sums = hn::Zero(d);
  int64_t i = 0;
  for (; i + kLanes <= width; i += kLanes) sums = hn::Add(sums, term(d, i));
  float sum = hn::GetLane(hn::SumOfLanes(d, sums));
  for (; i < width; ++i) sum += hn::GetLane(term(OneFloat(), i));
  return sum;
}

/// One row's log-softmax.
struct LogSoftmax {
  LogSoftmax(const float* row, int64_t width)
      : x(row), largest(*std::max_element(row, row + width)) {
    log_sum = std::log(
        sum_over(width, [this](auto d, int64_t i) HWY_ATTR { return vector_exp(d, at(d, i)); }));
  }

  template <class D>
  HWY_INLINE hn::Vec<D> at(D d, int64_t i) const {
    return hn::Sub(hn::Sub(hn::LoadU(d, x + i), hn::Set(d, largest)), hn::Set(d, log_sum));
  }

  const float* x;
  float largest;
  float log_sum = 0;
};

/// Calls body(row, index of its first element).
template <class Body>
void for_each_row(const Tensor& tensor, const Body& body) {
  const int64_t width = tensor.dim(-1);
  parallel_ranges(tensor.size() / width, grain_for(width),
                  [&](int64_t begin, int64_t end) HWY_ATTR {
                    for (int64_t row = begin; row < end; ++row) body(row, row * width);
                  });
}

void forward(const SoftmaxForward& call, const Context& /*context*/) {
  const int64_t width = call.x.dim(-1);
  for_each_row(call.x, [&](int64_t /*row*/, int64_t first) HWY_ATTR {
    const LogSoftmax row(call.x.data() + first, width);
    float* y = call.y.data() + first;
    for_each_vector(0, width, [&](auto d, int64_t i) HWY_ATTR {
      hn::StoreU(call.logarithm ? row.at(d, i) : vector_exp(d, row.at(d, i)), d, y + i);
    });
  });
}

void backward(const SoftmaxBackward& call, const Context& /*context*/) {
  const int64_t width = call.y.dim(-1);
  for_each_row(call.y, [&](int64_t /*row*/, int64_t first) HWY_ATTR {
    const float* y = call.y.data() + first;
    const float* dy = call.dy.data() + first;
    float* dx = call.dx.tensor.data() + first;
    // Softmax's gradient is log-softmax's, for an upstream gradient multiplied by y.
    const auto upstream = [&](auto d, int64_t i) HWY_ATTR {
      return call.logarithm ? hn::LoadU(d, dy + i)
                            : hn::Mul(hn::LoadU(d, dy + i), hn::LoadU(d, y + i));
    };
    const float sum = sum_over(width, upstream);
    for_each_vector(0, width, [&](auto d, int64_t i) HWY_ATTR {
      const auto probability =
          call.logarithm ? vector_exp(d, hn::LoadU(d, y + i)) : hn::LoadU(d, y + i);
      store(d, hn::NegMulAdd(probability, hn::Set(d, sum), upstream(d, i)), dx + i,
            call.dx.accumulate);
    });
  });
}

void cross_entropy(const CrossEntropy& call, const Context& /*context*/) {
  const int64_t classes = call.logits.dim(1);
  const float even_share = call.smoothing / static_cast<float>(classes);
  const float label_share = 1 - call.smoothing;
  for_each_row(call.logits, [&](int64_t index, int64_t first) HWY_ATTR {
    const LogSoftmax row(call.logits.data() + first, classes);
    float* gradient = call.gradient.data() + first;
    for_each_vector(0, classes, [&](auto d, int64_t i) HWY_ATTR {
      hn::StoreU(hn::Sub(vector_exp(d, row.at(d, i)), hn::Set(d, even_share)), d, gradient + i);
    });
    const int32_t label = call.labels.data<int32_t>()[index];
    float loss = NAN;
    if (label >= 0 && label < classes) {
      gradient[label] -= label_share;
      loss = -label_share * hn::GetLane(row.at(OneFloat(), label));
    }
    if (even_share > 0) {
      loss -=
          even_share * sum_over(classes, [&](auto d, int64_t i) HWY_ATTR { return row.at(d, i); });
    }
    call.losses.data()[index] = loss;
  });
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(forward);
HWY_EXPORT(backward);
HWY_EXPORT(cross_entropy);

const Row<SoftmaxForward> forward_row({.name = "simd", .launch = FOVEA_SIMD(forward)});
const Row<SoftmaxBackward> backward_row({.name = "simd", .launch = FOVEA_SIMD(backward)});
const Row<CrossEntropy> cross_entropy_row({.name = "simd", .launch = FOVEA_SIMD(cross_entropy)});

}  // namespace
}  // namespace fovea::kernels
#endif
