// Depthwise and grouped convolution, in all three passes.
//
// A group has too few channels to fill the micro-kernel's vectors, so here a vector runs across
// the channels of several groups. A strip of neighbouring output pixels stays in registers, and
// each input that is loaded serves every pixel of the strip whose window covers it.
#include <optional>

#include "kernels/conv/correlation.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/grouped.cpp"
#include <hwy/foreach_target.h>

#include "kernels/conv/cpu/strips-inl.h"
#include "kernels/ops/batchnorm/cpu/slice_sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

template <Lanes kLayout, int kTaps, int kStride>
struct Convolve {
  [[gnu::flatten]] static void run(const GroupedLayer& layer, const Strip& strip,
                                   const float* packed, const Tensors& shared) {
    const Tensors tensors = shared;  // On the stack, its fields can stay in registers.
    layer.for_each_vector(
        strip, tensors.in, tensors.out.data, [&](int64_t vector, Shift shift) HWY_ATTR {
          const Reader<kLayout> reader(layer, vector, shift.in);
          Vector sums[kStripPixels];
          const int64_t channel = layer.first_channel(vector);
          const Vector bias = tensors.bias != nullptr ? hn::LoadU(Floats(), tensors.bias + channel)
                                                      : hn::Zero(Floats());
          for_each_pixel([&](int pixel) HWY_ATTR { sums[pixel] = bias; });
          for (const Run& run : strip.runs) {
            for (int64_t input = 0; input < reader.inputs(); ++input) {
              const float* weights = packed + layer.weight_index(vector, input, run.first_tap);
              for_each_product<kTaps, kStride>(
                  run, reader, input, [&](int pixel, int tap, Vector x) HWY_ATTR {
                    sums[pixel] =
                        hn::MulAdd(x, hn::LoadU(Floats(), weights + tap * kLanes), sums[pixel]);
                  });
            }
          }
          finish(strip, shift.out + channel, vector * kLanes - channel, sums, tensors);
        });
  }

  /// As Tensors::finish, but asking each question once for the whole strip.
  HWY_INLINE static void finish(const Strip& strip, int64_t offset, int64_t overlap,
                                Vector (&sums)[kStripPixels], const Tensors& tensors) {
    const Floats d;
    const auto for_each_result = [&, pixels = strip.pixels](const auto& visit) HWY_ATTR {
      for_each_pixel([&](int pixel) HWY_ATTR {
        if (pixel < pixels) visit(sums[pixel], strip.out[pixel] + offset);
      });
    };
    if (tensors.out.accumulate) {  // The lanes that overlap have been added once already.
      for_each_result([&](Vector& sum, int64_t at) HWY_ATTR {
        sum = hn::IfThenZeroElse(hn::FirstN(d, overlap), sum) + hn::LoadU(d, tensors.out.data + at);
      });
    }
    if (tensors.residual != nullptr)
      for_each_result([&](Vector& sum, int64_t at)
                          HWY_ATTR { sum = sum + hn::LoadU(d, tensors.residual + at); });
    if (tensors.activation.slope != 1)
      for_each_pixel([&](int pixel)
                         HWY_ATTR { sums[pixel] = rectify(d, sums[pixel], tensors.activation); });
    for_each_result([&](Vector& sum, int64_t at)
                        HWY_ATTR { hn::StoreU(sum, d, tensors.out.data + at); });
  }
};

/// The roles are turned: the strip's gradients stay in registers, and the weights' sums pass by.
template <Lanes kLayout, int kTaps, int kStride>
struct SumProducts {
  [[gnu::flatten]] static void run(const GroupedLayer& layer, const Strip& strip, const float* x,
                                   const float* dy, float* packed) {
    const Floats d;
    layer.for_each_vector(strip, x, dy, [&](int64_t vector, Shift shift) HWY_ATTR {
      const Reader<kLayout> reader(layer, vector, shift.in);
      Vector gradients[kStripPixels];
      for_each_pixel([&, from = dy + shift.out + layer.first_channel(vector)](int pixel) HWY_ATTR {
        gradients[pixel] =
            pixel < strip.pixels ? hn::LoadU(d, from + strip.out[pixel]) : hn::Zero(d);
      });
      for (const Run& run : strip.runs) {
        for (int64_t input = 0; input < reader.inputs(); ++input) {
          Vector sums[kTaps];
#pragma GCC unroll 7
          for (Vector& sum : sums) sum = hn::Zero(d);
          for_each_product<kTaps, kStride>(
              run, reader, input, [&](int pixel, int tap, Vector value) HWY_ATTR {
                sums[tap] = hn::MulAdd(value, gradients[pixel], sums[tap]);
              });
          float* totals = packed + layer.weight_index(vector, input, run.first_tap);
#pragma GCC unroll 7
          for (int tap = 0; tap < kTaps; ++tap) store(d, sums[tap], totals + tap * kLanes, true);
        }
      }
    });
  }
};

Tensor packed_by_vector(const GroupedLayer& layer, const Tensors& tensors) {
  return prepared_weights(layer.group, tensors, WeightForm::Grouped, [&] {
    Tensor packed = Tensor::empty({std::max<int64_t>(1, layer.packed_size())});
    layer.for_each_weight([from = tensors.weight.data(), to = packed.data()](
                              int64_t place, int64_t weight, bool) { to[place] = from[weight]; });
    return packed;
  });
}

/// One correlation, ready to be run on any rows and any chunk of its channels.
class Correlator {
 public:
  Correlator(const ConvProblem& problem, const Correlation& group, const Tensors& tensors)
      : layer(problem, group), tensors_(tensors), packed_(packed_by_vector(layer, tensors)) {}

  void run(int64_t first_row, int64_t end_row, int64_t chunk) const {
    const auto convolve = kernel_for<Convolve>(layer);
    const float* packed = packed_.data();
    const auto [first, count] = layer.channels_of(chunk);
    layer.for_each_strip(tensors_.in, first_row, end_row, chunk, [&](const Strip& strip) {
      convolve(layer, strip, packed, tensors_);
      for (int64_t repeat = 0; repeat < strip.repeats; ++repeat) {
        const int64_t shift = repeat * kStripPixels * layer.group.out.strides[2];
        tensors_.finish_curve(std::span(strip.out).first(strip.pixels), shift + first, count);
      }
    });
  }

  GroupedLayer layer;

 private:
  const Tensors& tensors_;
  Tensor packed_;
};

/// A band's results stay in the second cache until their statistics are taken.
int64_t bands_of(const GroupedLayer& layer, const Tensors& tensors) {
  constexpr int64_t kBandFloats = 32768;
  const int64_t floats = layer.group.pixels() * layer.channels / layer.chunks;
  return std::min(layer.rows(), std::max(floats / kBandFloats,
                                         ceil_div(2 * tensors.wanted_tasks(), layer.chunks)));
}

void forward(const ConvForward& call, const Context& /*context*/) {
  const Tensors tensors(call);
  const Correlator correlator(call.problem, correlation_of_group(call.problem, 0), tensors);
  const GroupedLayer& layer = correlator.layer;
  const int64_t bands = bands_of(layer, tensors);
  std::optional<SliceSums> sums;
  if (tensors.statistics != nullptr) sums.emplace(bands, layer.channels);
  parallel_for(bands * layer.chunks, [&](int64_t task) HWY_ATTR {
    const int64_t band = task / layer.chunks;
    const int64_t first_row = layer.rows() * band / bands;
    const int64_t end_row = layer.rows() * (band + 1) / bands;
    correlator.run(first_row, end_row, task % layer.chunks);
    if (!sums) return;
    const int64_t pixels = (end_row - first_row) * layer.group.columns.output;
    const auto [first, count] = layer.channels_of(task % layer.chunks);
    if (first == 0) sums->add_rows(band, pixels);
    sum_moments(tensors.out.data + layer.group.out.index(0, first_row, 0, first), pixels,
                layer.channels, count, sums->at(band, first));
  });
  if (sums) sums->merge_into(*tensors.statistics);
}

/// A task serves every class of pixels in its band, so dy is read from memory only once.
void data_gradient(const ConvDataGradient& call, const Context& /*context*/) {
  const Tensors tensors(call);
  std::vector<Correlator> classes;
  for (const Correlation& group : data_gradient_classes(correlation_of_group(call.problem, 0)))
    classes.emplace_back(call.problem, group, tensors);
  const int64_t chunks = classes.front().layer.chunks;
  const int64_t bands = bands_of(classes.front().layer, tensors);
  parallel_for(bands * chunks, [&](int64_t task) {
    const int64_t band = task / chunks;
    for (const Correlator& one : classes) {
      const int64_t rows = one.layer.rows();
      one.run(rows * band / bands, rows * (band + 1) / bands, task % chunks);
    }
  });
}

/// The sum over pixels is cut into slices by shape alone, and the slices are added in order.
void weight_gradient(const ConvWeightGradient& call, const Context& /*context*/) {
  constexpr int64_t kTasks = 32;
  const GroupedLayer layer(call.problem, correlation_of_group(call.problem, 0));
  const auto sum_products = kernel_for<SumProducts>(layer);
  const int64_t slices = std::min(layer.rows(), ceil_div(kTasks, layer.chunks));
  const Tensor packed = Tensor::empty({layer.packed_size()});
  const SlicedGradient sums({packed}, slices);
  parallel_for(slices * layer.chunks, [&, x = call.x.data(), dy = call.dy.data()](int64_t task) {
    const int64_t slice = task / layer.chunks;
    const int64_t chunk = task % layer.chunks;
    float* mine = sums.of(slice).data;
    std::fill(mine + layer.weight_index(layer.first_vector(chunk), 0, 0),
              mine + layer.weight_index(layer.first_vector(chunk + 1), 0, 0), 0.0F);
    layer.for_each_strip(x, layer.rows() * slice / slices, layer.rows() * (slice + 1) / slices,
                         chunk,
                         [&](const Strip& strip) { sum_products(layer, strip, x, dy, mine); });
  });
  sums.add_up();
  layer.for_each_weight([from = packed.data(), dw = OutputView<float>(call.dw)](
                            int64_t place, int64_t weight, bool is_repeat) {
    if (!is_repeat) dw.store(weight, from[place]);
  });
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(forward);
HWY_EXPORT(data_gradient);
HWY_EXPORT(weight_gradient);

/// A vector must hold whole groups, or lie within one.
template <class Pass>
bool supports(const Pass& call) {
  const ConvProblem& p = call.problem;
  const int64_t width = p.group_outputs();
  if (p.groups == 1 || p.out_channels < kWidestVector) return false;
  if (std::max(width, p.group_inputs()) > HWY_NAMESPACE::kWidestGroup) return false;
  if (width % kWidestVector == 0) return p.group_inputs() % kWidestVector == 0;
  return width == p.group_inputs() && kWidestVector % width == 0;
}

template <class Pass>
Variant<Pass> variant(void (*launcher)(const Pass&, const Context&)) {
  return {.name = "grouped",
          .rung = 2,
          .supports = supports<Pass>,
          .launch = launcher,
          .fuses_everything = true,
          .example = grouped_example<Pass>};
}

const Row<ConvForward> forward_row(variant<ConvForward>(FOVEA_SIMD(forward)));
const Row<ConvDataGradient> data_gradient_row(variant<ConvDataGradient>(FOVEA_SIMD(data_gradient)));
const Row<ConvWeightGradient> weight_gradient_row(
    variant<ConvWeightGradient>(FOVEA_SIMD(weight_gradient)));

}  // namespace
}  // namespace fovea::kernels
#endif
