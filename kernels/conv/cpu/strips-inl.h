// How the kernels of grouped.cpp walk a layer: in strips of pixels, a vector of channels at a time.
#if defined(FOVEA_KERNELS_CONV_CPU_STRIPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEA_KERNELS_CONV_CPU_STRIPS_INL_H
#undef FOVEA_KERNELS_CONV_CPU_STRIPS_INL_H
#else
#define FOVEA_KERNELS_CONV_CPU_STRIPS_INL_H
#endif

#include <array>

#include "kernels/conv/cpu/shared-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {

using Vector = hn::Vec<Floats>;
constexpr int kStripPixels = 8;
/// A wider group fills the micro-kernel's tile by itself.
constexpr int64_t kWidestGroup = 64;

template <class Visit>
HWY_INLINE void for_each_pixel(const Visit& visit) {
#pragma GCC unroll 8
  for (int pixel = 0; pixel < kStripPixels; ++pixel) visit(pixel);
}

/// Which input each lane of a vector of outputs takes.
enum class Lanes : uint8_t {
  Own,       ///< Depthwise: that of its own channel.
  Shuffled,  ///< The vector holds several groups, and each lane takes one of its group's.
  Shared,    ///< The vector lies within a group, and all lanes take the same.
};

/// The inputs that a strip needs for one row of the window. Where no kernel is unrolled for the
/// window's width and stride, each tap is a run of its own.
struct Run {
  /// Where each input's channels begin. Those in the padding point to zeros.
  std::array<const float*, 2 * kStripPixels + 3> inputs;
  int64_t first_tap;
};

struct Strip {
  std::span<const Run> runs;
  std::array<int64_t, kStripPixels> out;  ///< Where each pixel's channels begin.
  int pixels;                             ///< Fewer, at the end of a row.
  int64_t first_vector;
  int64_t end_vector;
  int64_t next_input = 0;  ///< Where the inputs begin that the strip below will be first to read.
  /// Away from the padding, a row's strips differ only by a shift, so one stands for them all.
  int64_t repeats = 1;
};

/// How far one of a strip's repeats lies from the first, in each tensor.
struct Shift {
  int64_t in = 0;
  int64_t out = 0;
};

struct GroupedLayer {
  /// `first` is the first group's correlation, for any of the three passes.
  GroupedLayer(const ConvProblem& problem, const Correlation& first)
      : group(first),
        channels(problem.groups * first.out_channels),
        vectors(ceil_div(channels, kLanes)),
        column_phase(first.out.offset / channels % problem.columns.input),
        taps(first.rows.taps * first.columns.taps),
        group_weights(problem.w().size() / problem.groups),
        // A chunk's weights fit the first cache. It has two vectors at least; see first_channel().
        chunks(std::clamp<int64_t>(ceil_div(problem.w().size(), 6400), 1,
                                   std::max<int64_t>(1, vectors / 2))) {
    if (first.out_channels > 1)
      lanes = first.out_channels < kLanes ? Lanes::Shuffled : Lanes::Shared;
    const Axis& columns = first.columns;
    const int64_t widest_depthwise = columns.stride == 1 ? 7 : 5;
    const int64_t widest = lanes == Lanes::Own ? widest_depthwise : 3;
    // A strided layer's data gradient has windows of two.
    const bool is_usual =
        columns.taps % 2 == 1 || (lanes == Lanes::Own && columns.taps == 2 && columns.stride == 1);
    if (columns.dilation == 1 && columns.stride <= 2 && is_usual && columns.taps <= widest)
      run_taps = columns.taps;
  }

  int64_t rows() const { return group.batch * group.rows.output; }
  int64_t first_vector(int64_t chunk) const { return vectors * chunk / chunks; }

  /// Where the channels do not fill the last vector, it overlaps the one before.
  int64_t first_channel(int64_t vector) const {
    return std::min(vector * kLanes, channels - kLanes);
  }

  /// The first, and how many.
  std::pair<int64_t, int64_t> channels_of(int64_t chunk) const {
    const int64_t first = first_vector(chunk) * kLanes;
    return {first, std::min(channels, first_vector(chunk + 1) * kLanes) - first};
  }

  /// Packed weights are [vector][input of the group][tap][lane].
  int64_t weight_index(int64_t vector, int64_t input, int64_t tap) const {
    return ((vector * group.in_channels + input) * taps + tap) * kLanes;
  }
  int64_t packed_size() const { return weight_index(vectors, 0, 0); }

  /// Calls visit(place among the packed weights, index in the tensor, whether an earlier vector has
  /// it too).
  template <class Visit>
  void for_each_weight(const Visit& visit) const {
    const int64_t grain = grain_for(std::max<int64_t>(1, 4 * weight_index(1, 0, 0)));
    parallel_ranges(vectors * kLanes, grain * kLanes, [&](int64_t begin, int64_t end) {
      const View4 view = group.weight;
      for (int64_t lane = begin; lane < end; ++lane) {
        const int64_t channel = first_channel(lane / kLanes) + lane % kLanes;
        const int64_t base = channel / group.out_channels * group_weights;
        const int64_t output = channel % group.out_channels;
        int64_t place = weight_index(lane / kLanes, 0, 0) + lane % kLanes;
        for (int64_t input = 0; input < group.in_channels; ++input) {
          for (int64_t r = 0; r < group.rows.taps; ++r) {
            for (int64_t s = 0; s < group.columns.taps; ++s, place += kLanes)
              visit(place, base + view.index(output, r, s, input),
                    channel < lane / kLanes * kLanes);
          }
        }
      }
    });
  }

  template <class Visit>
  void for_each_strip(const float* in, int64_t first_row, int64_t end_row, int64_t chunk,
                      const Visit& visit) const {
    thread_local std::vector<Run> runs;
    runs.resize(taps);
    Strip strip{.first_vector = first_vector(chunk), .end_vector = first_vector(chunk + 1)};
    for (int64_t row = first_row; row < end_row; ++row) {
      Position at{row / group.rows.output, row % group.rows.output, 0, 0};
      for (; at.column < group.columns.output; at.column += strip.repeats * kStripPixels) {
        strip.repeats = repeats_from(at.column);
        strip.pixels =
            static_cast<int>(std::min<int64_t>(kStripPixels, group.columns.output - at.column));
        for_each_pixel([&, first = group.out.index(at.image, at.row, at.column, 0)](int pixel) {
          strip.out[pixel] = first + pixel * group.out.strides[2];
        });
        strip.next_input = group.in.index(at.image, group.rows.input_at(at.row, group.rows.taps),
                                          at.column * group.columns.stride, 0);
        strip.runs = {runs.data(), list_runs(in, at, strip.pixels, runs.data())};
        visit(strip);
      }
    }
  }

  /// Calls visit(vector, shift) for each of a strip's repeats.
  template <class Visit>
  HWY_INLINE void for_each_vector(const Strip& strip, const float* in, const float* out,
                                  const Visit& visit) const {
    Shift shift;
    for (int64_t repeat = 0; repeat < strip.repeats; ++repeat) {
      for (int64_t vector = strip.first_vector; vector < strip.end_vector; ++vector) {
        fetch_next_row(strip, vector, in + shift.in, out + shift.out);
        visit(vector, shift);
      }
      shift.in += kStripPixels * group.columns.stride * group.in.strides[2];
      shift.out += kStripPixels * group.out.strides[2];
    }
  }

  /// A strip reads across the channels' pitch, a pattern that a core's own prefetcher misses. So
  /// each vector asks for its share of the row below, in both tensors, in the order of their
  /// addresses. That slows a layer that is timed alone, with its tensors in the cache, but in
  /// training they are not.
  HWY_INLINE void fetch_next_row(const Strip& strip, int64_t vector, const float* in,
                                 const float* out) const {
    const auto fetch_share = [&](const float* data, int64_t first, int64_t pixels) {
      const int64_t end = first + (vector + 1) * pixels * kLanes;
      for (int64_t at = first + vector * pixels * kLanes; at < end; at += kWidestVector) {
        fetch(data, at);
        asm volatile("");  // Otherwise g++ removes a loop that only prefetches.
      }
    };
    if (chunks > 1) return;
    for (int64_t r = 0; r < group.rows.stride; ++r)
      fetch_share(in, strip.next_input + r * group.in.strides[1],
                  kStripPixels * group.columns.stride);
    // The classes of a strided data gradient share their rows, and each asks for a part.
    fetch_share(out,
                strip.out[0] + group.out.strides[1] + column_phase * (kStripPixels - 1) * channels,
                kStripPixels);
  }

  Correlation group;
  int64_t channels;
  int64_t vectors;
  int64_t column_phase;
  int64_t taps;
  int64_t group_weights;
  int64_t chunks;
  Lanes lanes = Lanes::Own;
  int64_t run_taps = 1;

 private:
  int64_t repeats_from(int64_t column) const {
    if (group.columns.input_at(column, 0) < 0) return 1;
    return std::max<int64_t>(1, (inner_end_ - column) / kStripPixels);
  }

  /// The first column of the output whose window reaches the padding on the right.
  int64_t find_inner_end() const {
    const Axis& columns = group.columns;
    int64_t end = columns.output;
    while (end > 0 && columns.input_at(end - 1, columns.taps - 1) >= columns.input) --end;
    return end;
  }

  /// Returns the end of the list. Rows of the window that lie in the padding are left out.
  Run* list_runs(const float* in, const Position& at, int pixels, Run* next) const {
    const Axis columns = group.columns;
    const int64_t gap = run_taps > 1 ? 1 : columns.stride;
    const auto inputs_for = [&](int64_t count) {
      return (count - 1) * columns.stride / gap + run_taps;
    };
    const int64_t count = inputs_for(kStripPixels);
    const int64_t step = gap * group.in.strides[2];
    for (int64_t s = 0; s < columns.taps; s += run_taps) {
      const int64_t column = columns.input_at(at.column, s);
      int64_t begin = 0;
      int64_t end = inputs_for(pixels);
      while (begin < end && column + begin * gap < 0) ++begin;
      while (end > begin && column + (end - 1) * gap >= columns.input) --end;
      for (int64_t r = 0; r < group.rows.taps; ++r) {
        const int64_t row = group.rows.input_at(at.row, r);
        if (!group.rows.inside(row)) continue;
        const int64_t first = group.in.index(at.image, row, column, 0);
        if (begin > 0 || end < count) next->inputs.fill(zeros_.data());
#pragma GCC unroll 1
        for (int64_t i = begin; i < end; ++i) next->inputs[i] = in + (first + i * step);
        next++->first_tap = r * columns.taps + s;
      }
    }
    return next;
  }

  int64_t inner_end_ = find_inner_end();
  std::vector<float> zeros_ = std::vector<float>(group.in.strides[2]);
};

/// Loads the vector of inputs that one vector of outputs multiplies.
template <Lanes kLayout>
struct Reader {
  HWY_INLINE Reader(const GroupedLayer& layer, int64_t vector, int64_t shift)
      : width(layer.group.in_channels),
        offset(shift + (kLayout == Lanes::Shared
                            ? vector * kLanes / layer.group.out_channels * width
                            : layer.first_channel(vector))) {}

  HWY_INLINE int64_t inputs() const { return kLayout == Lanes::Own ? 1 : width; }

  HWY_INLINE Vector operator()(const float* pixel, int64_t input) const {
    const Floats d;
    pixel += offset;
    if constexpr (kLayout == Lanes::Own) return hn::LoadU(d, pixel);
    if constexpr (kLayout == Lanes::Shared) return hn::Set(d, pixel[input]);
    const hn::RebindToSigned<Floats> ints;
    const auto group_starts = hn::And(hn::Iota(ints, 0), hn::Set(ints, static_cast<int>(-width)));
    const auto lanes = group_starts + hn::Set(ints, static_cast<int>(input));
    return hn::TableLookupLanes(hn::LoadU(d, pixel), hn::IndicesFromVec(d, lanes));
  }

  int64_t width;
  int64_t offset;
};

/// Calls multiply(pixel of the strip, tap, value) for one input of the group. Unrolled, the tests
/// vanish.
template <int kTaps, int kStride, class Read, class Multiply>
HWY_INLINE void for_each_product(const Run& run, const Read& read, int64_t input,
                                 const Multiply& multiply) {
#pragma GCC unroll 19
  for (int i = 0; i < (kStripPixels - 1) * kStride + kTaps; ++i) {
    const Vector value = read(run.inputs[i], input);
#pragma GCC unroll 7
    for (int tap = 0; tap < kTaps; ++tap) {
      if (i >= tap && (i - tap) % kStride == 0 && (i - tap) / kStride < kStripPixels)
        multiply((i - tap) / kStride, tap, value);
    }
  }
}

template <template <Lanes, int, int> class Kernel, Lanes kLayout>
auto kernel_with(const GroupedLayer& layer) {
  const bool strides = layer.group.columns.stride == 2;
  if constexpr (kLayout == Lanes::Own) {
    if (layer.run_taps == 2) return Kernel<kLayout, 2, 1>::run;
    if (layer.run_taps == 7) return Kernel<kLayout, 7, 1>::run;
    if (layer.run_taps == 5)
      return strides ? Kernel<kLayout, 5, 2>::run : Kernel<kLayout, 5, 1>::run;
  }
  if (layer.run_taps == 3) return strides ? Kernel<kLayout, 3, 2>::run : Kernel<kLayout, 3, 1>::run;
  return Kernel<kLayout, 1, 1>::run;
}

template <template <Lanes, int, int> class Kernel>
auto kernel_for(const GroupedLayer& layer) {
  if (layer.lanes == Lanes::Own) return kernel_with<Kernel, Lanes::Own>(layer);
  if (layer.lanes == Lanes::Shared) return kernel_with<Kernel, Lanes::Shared>(layer);
  return kernel_with<Kernel, Lanes::Shuffled>(layer);
}

}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
