// Pooling with vectors across the channels. A task owns rows of the tensor that it writes, so
// overlapping windows need no locks.
#include <span>

#include "kernels/ops/pool/pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/pool/cpu/simd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

struct Tap {
  int64_t offset;
  int32_t number;
};

/// Calls body(y index, its position, window) for each output pixel.
template <class Body>
void for_each_window(const PoolProblem& problem, const Body& body) {
  const int64_t row_floats = problem.columns.output * problem.channels * problem.taps();
  parallel_ranges(problem.batch * problem.rows.output, grain_for(row_floats),
                  [&](int64_t begin, int64_t end) HWY_ATTR {
                    const PoolProblem p = problem;
                    std::vector<Tap> window(p.taps());
                    for (int64_t row = begin; row < end; ++row) {
                      Position out{row / p.rows.output, row % p.rows.output, 0, 0};
                      size_t count = 0;
                      for (int64_t at = p.y().index(out.image, out.row, 0, 0);
                           out.column < p.columns.output; ++out.column, at += p.channels) {
                        // Away from the sides, a window is the one before it, moved along.
                        if (out.column > 0 && p.columns.input_at(out.column - 1, 0) >= 0 &&
                            p.columns.input_at(out.column, p.columns.taps) <= p.columns.input) {
                          for (Tap& tap : std::span(window).first(count))
                            tap.offset += p.columns.stride * p.channels;
                        } else {
                          count = 0;
                          p.for_each_input(
                              out, [&](int64_t in, int32_t tap) { window[count++] = {in, tap}; });
                        }
                        body(at, out, std::span(window).first(count));
                      }
                    }
                  });
}

/// Adds gradient(d, y index, tap, 1 / divisor) to every input of every window.
template <class Gradient>
void gather_gradients(const PoolProblem& problem, OutputView<float> dx, const Gradient& gradient) {
  const int64_t row_floats = problem.columns.input * problem.channels;
  parallel_ranges(
      problem.batch * problem.rows.input, grain_for(row_floats),
      [&](int64_t begin, int64_t end) HWY_ATTR {
        const PoolProblem p = problem;
        const Gradient local = gradient;
        for (int64_t row = begin; row < end; ++row) {
          float* dx_row = dx.data + row * row_floats;
          if (!dx.accumulate) std::fill_n(dx_row, row_floats, 0.0F);
          for (int32_t tap = 0; tap < p.taps(); ++tap) {
            const int64_t out_row = p.rows.output_at(row % p.rows.input, tap / p.columns.taps);
            if (out_row < 0) continue;
            int64_t out = p.y().index(row / p.rows.input, out_row, 0, 0);
            int64_t column = p.columns.input_at(0, tap % p.columns.taps);
            for (int64_t q = 0; q < p.columns.output;
                 ++q, column += p.columns.stride, out += p.channels) {
              if (!p.columns.inside(column)) continue;
              const float share = 1 / p.divisor(out_row, q);
              for_each_vector(0, p.channels, [&](auto d, int64_t c) HWY_ATTR {
                __builtin_prefetch(dx_row + row_floats + column * p.channels + c, 0, 2);
                store(d, local(d, out + c, tap, share), dx_row + column * p.channels + c, true);
              });
            }
          }
        }
      });
}

void max_forward(const MaxPoolForward& call, const Context& /*context*/) {
  const float* x = call.x.data();
  float* y = call.y.data();
  auto* winners = call.winners.data<int32_t>();
  const int64_t channels = call.problem.channels;
  for_each_window(call.problem,
                  [=](int64_t out, const Position& /*at*/, std::span<const Tap> window) HWY_ATTR {
                    for_each_vector(0, channels, [=](auto d, int64_t c) HWY_ATTR {
                      const hn::RebindToSigned<decltype(d)> integers;
                      fetch_beyond(y + out + c);
                      auto best = load_streaming(d, x + window[0].offset + c);
                      auto winner = hn::Set(integers, window[0].number);
                      for (const Tap& tap : window.subspan(1)) {
                        const auto value = load_streaming(d, x + tap.offset + c);
                        const auto wins = hn::Or(hn::Gt(value, best), hn::IsNaN(value));
                        best = hn::IfThenElse(wins, value, best);
                        winner = hn::IfThenElse(hn::RebindMask(integers, wins),
                                                hn::Set(integers, tap.number), winner);
                      }
                      hn::StoreU(best, d, y + out + c);
                      if (winners == nullptr) return;
                      fetch_beyond(winners + out + c);
                      hn::StoreU(winner, integers, winners + out + c);
                    });
                  });
}

void max_backward(const MaxPoolBackward& call, const Context& /*context*/) {
  const float* dy = call.dy.data();
  const auto* winners = call.winners.data<int32_t>();
  gather_gradients(call.problem, OutputView<float>(call.dx),
                   [=](auto d, int64_t out, int32_t tap, float) HWY_ATTR {
                     const hn::RebindToSigned<decltype(d)> integers;
                     fetch_beyond(winners + out);
                     const auto won =
                         hn::Eq(hn::LoadU(integers, winners + out), hn::Set(integers, tap));
                     return hn::IfThenElseZero(hn::RebindMask(d, won), load_streaming(d, dy + out));
                   });
}

void avg_forward(const AvgPoolForward& call, const Context& /*context*/) {
  const float* x = call.x.data();
  float* y = call.y.data();
  const int64_t channels = call.problem.channels;
  for_each_window(call.problem,
                  [&](int64_t out, const Position& at, std::span<const Tap> window) HWY_ATTR {
                    const float share = 1 / call.problem.divisor(at.row, at.column);
                    for_each_vector(0, channels, [=](auto d, int64_t c) HWY_ATTR {
                      auto sum = hn::Zero(d);
                      for (const Tap& tap : window)
                        sum = hn::Add(sum, hn::LoadU(d, x + tap.offset + c));
                      hn::StoreU(hn::Mul(sum, hn::Set(d, share)), d, y + out + c);
                    });
                  });
}

void avg_backward(const AvgPoolBackward& call, const Context& /*context*/) {
  const float* dy = call.dy.data();
  gather_gradients(call.problem, OutputView<float>(call.dx),
                   [=](auto d, int64_t out, int32_t, float share)
                       HWY_ATTR { return hn::Mul(hn::LoadU(d, dy + out), hn::Set(d, share)); });
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(max_forward);
HWY_EXPORT(max_backward);
HWY_EXPORT(avg_forward);
HWY_EXPORT(avg_backward);

const Row<MaxPoolForward> max_forward_row({.name = "simd", .launch = FOVEA_SIMD(max_forward)});
const Row<MaxPoolBackward> max_backward_row({.name = "simd", .launch = FOVEA_SIMD(max_backward)});
const Row<AvgPoolForward> avg_forward_row({.name = "simd", .launch = FOVEA_SIMD(avg_forward)});
const Row<AvgPoolBackward> avg_backward_row({.name = "simd", .launch = FOVEA_SIMD(avg_backward)});

}  // namespace
}  // namespace fovea::kernels
#endif
