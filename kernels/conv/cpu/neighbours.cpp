// The bodies of neighbours-inl.h.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/neighbours.cpp"
#include <hwy/foreach_target.h>

#include "kernels/conv/cpu/neighbours-inl.h"
#include "kernels/ops/batchnorm/cpu/slice_sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

/// Turns gradients into those before a batchnorm's activation, and sums them as add_gradient_sums()
/// takes them. `y` gives the activation's sign, unless it is null.
[[gnu::flatten]] void sum_gradients(const Formula formula, const float* y, float* gradient,
                                    std::span<const int64_t> places, int64_t begin, int64_t end,
                                    float* sums, int64_t channels, bool is_first) {
  constexpr size_t kRowsAtOnce = 8;  // Their sums stay in registers.
  for (size_t first = 0; first < places.size(); first += kRowsAtOnce, is_first = false) {
    const auto some = places.subspan(first, std::min(kRowsAtOnce, places.size() - first));
    for_each_vector(begin, end, [&](auto d, int64_t c) HWY_ATTR {
      auto bias_sum = hn::Zero(d);
      auto weight_sum = hn::Zero(d);
      auto slope_sum = hn::Zero(d);
      for (const int64_t place : some) {
        const auto x = hn::LoadU(d, formula.x + place + c);
        const auto z = y != nullptr ? hn::LoadU(d, y + place + c) : formula.scaled(d, x, c);
        const auto dy = hn::LoadU(d, gradient + place + c);
        const auto dz = dy * rectifier_derivative(d, z, formula.activation);
        hn::StoreU(dz, d, gradient + place + c);
        bias_sum = bias_sum + dz;
        weight_sum = hn::MulAdd(dz, formula.centred(d, x, c), weight_sum);
        slope_sum = hn::MulAdd(dy, hn::Min(z, hn::Zero(d)), slope_sum);
      }
      store(d, bias_sum, sums + c, !is_first);
      store(d, weight_sum, sums + channels + c, !is_first);
      store(d, slope_sum, sums + 2 * channels + c, !is_first);
    });
  }
}

}  // namespace

Band::CopyPixels InputReader::pixel_copier(int64_t channels) const {
  if (!table_) return nullptr;
  return [this, channels](const float* from, int64_t pixels, float* to) HWY_ATTR {
    for (int64_t at = 0; at < pixels * channels; at += channels)
      copy(from + at, 0, channels, to + at);
  };
}

Correlation cropped_for_pool(Correlation p) {
  const Nhwc pooled{p.batch, p.rows.output / 2, p.columns.output / 2, p.out_channels};
  p.rows.output = 2 * pooled.height;
  p.columns.output = 2 * pooled.width;
  p.out = {0, {pooled.index(1, 0, 0, 0), pooled.index(0, 1, 0, 0), pooled.channels, 1}};
  return p;
}

[[gnu::flatten]] void store_pooled(const Tensors& tensors, const float* upper, const float* lower,
                                   int64_t step, std::span<const int64_t> places, int64_t channel,
                                   int64_t count) {
  const Activation activation = tensors.activation;
  const float* bias = tensors.bias;
  float* y = tensors.out.data + channel;
  int32_t* winners = tensors.winners;
  for (const int64_t place : places) {
    for_each_vector(0, count, [&](auto d, int64_t c) HWY_ATTR {
      const hn::RebindToSigned<decltype(d)> integers;
      auto best = hn::LoadU(d, upper + c);
      auto winner = hn::Zero(integers);
      const auto challenge = [&](const float* pixel, int32_t tap) HWY_ATTR {
        const auto value = hn::LoadU(d, pixel + c);
        const auto wins = hn::Or(hn::Gt(value, best), hn::IsNaN(value));
        best = hn::IfThenElse(wins, value, best);
        winner = hn::IfThenElse(hn::RebindMask(integers, wins), hn::Set(integers, tap), winner);
      };
      challenge(upper + step, 1);
      challenge(lower, 2);
      challenge(lower + step, 3);
      if (bias != nullptr) best = best + hn::LoadU(d, bias + channel + c);
      fetch_beyond(y + place + c);
      hn::StoreU(rectify(d, best, activation), d, y + place + c);
      if (winners == nullptr) return;
      if (activation.slope == 0) {
        winner = hn::IfThenElse(hn::RebindMask(integers, hn::Gt(best, hn::Zero(d))), winner,
                                hn::Set(integers, FusedPool::kNoWinner));
      }
      fetch_beyond(winners + place + channel + c);
      hn::StoreU(winner, integers, winners + place + channel + c);
    });
    upper += 2 * step;
    lower += 2 * step;
  }
}

ResultSums::ResultSums(const Tensors& tensors, int64_t slices, int64_t channels)
    : tensors_(tensors), slices_(slices), channels_(channels) {
  if (tensors.statistics != nullptr) moments_.emplace(slices, channels);
  if (tensors.norm_sums == nullptr) return;
  table_.emplace(tensors.norm_sums->in);
  gradient_sums_ = Tensor::empty({slices, pitch()});
}

std::array<const float*, 2> ResultSums::also_read() const {
  if (!table_) return {};
  return {tensors_.norm_sums->in.x.data(), tensors_.norm_sums->y.data()};
}

void ResultSums::add(int64_t slice, std::span<const int64_t> places, int64_t channel, int64_t count,
                     bool is_first) {
  if (moments_) {
    if (channel == 0) moments_->add_rows(slice, std::ssize(places));
    sum_moments(
        [=, first = tensors_.out.data + channel](int64_t row) { return first + places[row]; },
        std::ssize(places), count, moments_->at(slice, channel), is_first);
  }
  if (!table_) return;
  const BatchNormSums& norm = *tensors_.norm_sums;
  sum_gradients(table_->formula(), norm.y.data(), tensors_.out.data, places, channel,
                channel + count, gradient_sums_.data() + slice * pitch(), channels_, is_first);
}

void ResultSums::finish() const {
  if (moments_) moments_->merge_into(*tensors_.statistics);
  if (!table_) return;
  const BatchNormSums& norm = *tensors_.norm_sums;
  add_gradient_sums(norm.in, gradient_sums_.data(), slices_, pitch(), norm.sums);
}

}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
