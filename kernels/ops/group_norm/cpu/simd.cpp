// A group may be narrower than a vector. So a task takes several neighbouring groups of a sample,
// sums each channel down the pixels with vectors, and only then adds up each group's channels.
#include <cmath>

#include "kernels/cpu/scratch.h"
#include "kernels/ops/group_norm/group_norm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/group_norm/cpu/simd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

/// Some neighbouring groups of one sample. Channels count from its first.
struct GroupBlock {
  /// Sets each channel's entry of `means` to the mean of term(d, index, channel) over its group.
  template <class Term>
  HWY_INLINE void average(float* means, const Term& term) const {
    constexpr int64_t kPixelsAtOnce = 32;  // Their sum stays in a register.
    for (int64_t first = 0; first < sizes.pixels; first += kPixelsAtOnce) {
      const int64_t end = std::min(sizes.pixels, first + kPixelsAtOnce);
      for_each_vector(0, channels, [&](auto d, int64_t c) HWY_ATTR {
        auto sum = hn::Zero(d);
        for (int64_t pixel = first; pixel < end; ++pixel)
          sum = sum + term(d, start + pixel * sizes.channels + c, c);
        store(d, sum, means + c, first > 0);
      });
    }
    for (int64_t c = 0; c < channels; c += width)
      std::fill_n(means + c, width, sum_of(means + c) / static_cast<float>(sizes.pixels * width));
  }

  /// Calls body(d, index, channel).
  template <class Body>
  HWY_INLINE void for_each(const Body& body) const {
    for (int64_t pixel = 0; pixel < sizes.pixels; ++pixel) {
      for_each_vector(0, channels, [&](auto d, int64_t c) HWY_ATTR {
        body(d, start + pixel * sizes.channels + c, c);
      });
    }
  }

  float sum_of(const float* group) const {
    auto sums = hn::Zero(Floats());
    int64_t c = 0;
    for (; c + kLanes <= width; c += kLanes) sums = sums + hn::LoadU(Floats(), group + c);
    float sum = hn::GetLane(hn::SumOfLanes(Floats(), sums));
    for (; c < width; ++c) sum += group[c];
    return sum;
  }

  GroupSizes sizes;
  int64_t width;
  int64_t start;
  int64_t first_channel;
  int64_t channels;
  float* statistics;
  float* scratch;  ///< Four floats for each channel.
};

template <class Work>
void for_each_block(const Tensor& x, const Tensor& statistics, const Work& work) {
  const GroupSizes sizes(x, statistics);
  const int64_t width = sizes.width();
  const int64_t groups = ceil_div(4 * kWidestVector, width);
  const int64_t blocks = ceil_div(sizes.groups, groups);
  const auto run = [&, all = statistics.data()](int64_t begin, int64_t end) {
    thread_local Scratch scratch;
    float* floats = scratch.floats(4 * groups * width);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t sample = task / blocks;
      const int64_t group = task % blocks * groups;
      work({sizes, width, sample * sizes.pixels * sizes.channels + group * width, group * width,
            std::min(groups, sizes.groups - group) * width,
            all + 2 * (sample * sizes.groups + group), floats});
    }
  };
  parallel_ranges(sizes.samples * blocks, grain_for(groups * sizes.count()), run);
}

void forward(const GroupNormForward& call, const Context& /*context*/) {
  const float* x = call.x.data();
  const float* weights = call.weight.data();
  const float* biases = call.bias.data();
  float* y = call.y.data();
  for_each_block(call.x, call.statistics, [=, epsilon = call.epsilon](GroupBlock block) HWY_ATTR {
    float* means = block.scratch;
    float* scales = means + block.channels;
    const auto centred = [=](auto d, int64_t i, int64_t c)
                             HWY_ATTR { return hn::LoadU(d, x + i) - hn::LoadU(d, means + c); };
    block.average(means, [=](auto d, int64_t i, int64_t) HWY_ATTR { return hn::LoadU(d, x + i); });
    block.average(scales, [=](auto d, int64_t i, int64_t c)
                              HWY_ATTR { return centred(d, i, c) * centred(d, i, c); });
    for (int64_t c = 0; c < block.channels; c += block.width, block.statistics += 2) {
      block.statistics[0] = means[c];
      block.statistics[1] = 1 / std::sqrt(scales[c] + epsilon);
      std::fill_n(scales + c, block.width, block.statistics[1]);
    }
    block.for_each([=, first = block.first_channel](auto d, int64_t i, int64_t c) HWY_ATTR {
      hn::StoreU(hn::MulAdd(centred(d, i, c) * hn::LoadU(d, scales + c),
                            hn::LoadU(d, weights + first + c), hn::LoadU(d, biases + first + c)),
                 d, y + i);
    });
  });
}

void backward(const GroupNormBackward& call, const Context& /*context*/) {
  const float* x = call.x.data();
  const float* dy = call.dy.data();
  const float* weights = call.weight.data();
  float* normalised = call.normalised.data();
  const OutputView<float> dx(call.dx);
  for_each_block(call.x, call.statistics, [=](GroupBlock block) HWY_ATTR {
    float* means = block.scratch;
    float* scales = means + block.channels;
    float* through_mean = scales + block.channels;
    float* through_variance = through_mean + block.channels;
    for (int64_t c = 0; c < block.channels; c += block.width, block.statistics += 2) {
      std::fill_n(means + c, block.width, block.statistics[0]);
      std::fill_n(scales + c, block.width, block.statistics[1]);
    }
    const auto gradient = [=, first = block.first_channel](auto d, int64_t i, int64_t c) HWY_ATTR {
      return hn::LoadU(d, dy + i) * hn::LoadU(d, weights + first + c);
    };
    block.average(through_mean, gradient);
    block.average(through_variance, [=](auto d, int64_t i, int64_t c) HWY_ATTR {
      const auto value = (hn::LoadU(d, x + i) - hn::LoadU(d, means + c)) * hn::LoadU(d, scales + c);
      hn::StoreU(value, d, normalised + i);
      return gradient(d, i, c) * value;
    });
    block.for_each([=](auto d, int64_t i, int64_t c) HWY_ATTR {
      const auto through =
          hn::MulAdd(hn::LoadU(d, normalised + i), hn::LoadU(d, through_variance + c),
                     hn::LoadU(d, through_mean + c));
      store(d, (gradient(d, i, c) - through) * hn::LoadU(d, scales + c), dx.data + i,
            dx.accumulate);
    });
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

const Row<GroupNormForward> forward_row({.name = "simd", .launch = FOVEA_SIMD(forward)});
const Row<GroupNormBackward> backward_row({.name = "simd", .launch = FOVEA_SIMD(backward)});

}  // namespace
}  // namespace fovea::kernels
#endif
