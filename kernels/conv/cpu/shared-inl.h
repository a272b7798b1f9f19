// What the CPU's convolution kernels share.
#if defined(FOVEA_KERNELS_CONV_CPU_SHARED_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEA_KERNELS_CONV_CPU_SHARED_INL_H
#undef FOVEA_KERNELS_CONV_CPU_SHARED_INL_H
#else
#define FOVEA_KERNELS_CONV_CPU_SHARED_INL_H
#endif

#include "kernels/conv/correlation.h"
#include "kernels/cpu/curves-inl.h"
#include "kernels/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {

/// The tensors of a forward pass or a data gradient.
struct Tensors {
  explicit Tensors(const ConvForward& call)
      : in(call.x.data()),
        weight(call.w),
        has_fixed_weights(call.problem.has_fixed_weights),
        out(call.y.data()),
        bias(call.bias.data()),
        residual(call.residual.data()),
        activation(call.activation),
        statistics(call.statistics.mean ? &call.statistics : nullptr),
        input_norm(&call.input_norm),
        pools(call.pool.is_wanted),
        winners(call.pool.winners.data<int32_t>()) {}
  explicit Tensors(const ConvDataGradient& call)
      : in(call.dy.data()),
        weight(call.w),
        has_fixed_weights(call.problem.has_fixed_weights),
        out(call.dx),
        norm_sums(call.norm.sums ? &call.norm : nullptr) {
    // Each class of pixels adds its own.
    std::fill_n(call.norm.sums.data(), call.norm.sums ? call.norm.sums.size() : 0, 0.0F);
  }

  /// Stores a sum, with all that is fused to it but a curve.
  template <class D>
  HWY_INLINE hn::Vec<D> finish(D d, hn::Vec<D> sum, int64_t index, int64_t channel) const {
    if (out.accumulate) sum = sum + hn::LoadU(d, out.data + index);
    if (bias != nullptr) sum = sum + hn::LoadU(d, bias + channel);
    if (residual != nullptr) sum = sum + hn::LoadU(d, residual + index);
    if (activation.slope != 1) sum = rectify(d, sum, activation);
    hn::StoreU(sum, d, out.data + index);
    return sum;
  }

  /// Then the curve, if there is one, on `channels` results from each of those places.
  void finish_curve(std::span<const int64_t> places, int64_t channel, int64_t count) const {
    if (activation.is_curved()) apply_curve(activation.curve, out.data + channel, places, count);
  }

  /// How many tasks to cut the work into, at least. A batchnorm's sums follow the cuts, so with
  /// them the number of threads must have no say.
  int64_t wanted_tasks() const { return has_sums() ? 16 : thread_count(); }
  bool has_sums() const { return statistics != nullptr || norm_sums != nullptr; }

  const float* in;
  const Tensor& weight;
  bool has_fixed_weights;
  OutputView<float> out;
  const float* bias = nullptr;
  const float* residual = nullptr;
  Activation activation = {};
  const BatchNormStatistics* statistics = nullptr;
  const BatchNormSums* norm_sums = nullptr;
  const InputNorm* input_norm = nullptr;
  bool pools = false;
  int32_t* winners = nullptr;
};

enum class WeightForm : uint8_t { Panels, BalancedPanels, Folded, Winograd, Grouped, Pieces };

/// Fixed weights are prepared only once.
inline Tensor prepared_weights(const Correlation& p, const Tensors& tensors, WeightForm form,
                               const std::function<Tensor()>& prepare) {
  if (!tensors.has_fixed_weights) return prepare();
  const auto& strides = p.weight.strides;
  return tensors.weight.derived(
      {static_cast<int64_t>(form), kLanes, p.out_channels, p.rows.taps, p.columns.taps,
       p.in_channels, p.weight.offset, strides[0], strides[1], strides[2], strides[3]},
      prepare);
}

/// Where a panel's outputs begin. A last panel of one vector leaves the multipliers waiting, so
/// among balanced panels it borrows a second from the one before.
inline int64_t first_column_of(const Correlation& p, int64_t panel, WeightForm form) {
  const int64_t first = panel * kPanelColumns;
  if (first >= p.out_channels) return p.out_channels;
  const bool borrows = form == WeightForm::BalancedPanels && kMaxTileVectors > 2 && panel > 0 &&
                       p.out_channels - first <= kLanes;
  return borrows ? first - kLanes : first;
}

/// Of weights that pack_weights() made: [panel][tap][input][output].
inline Panel panel_of(const Correlation& p, const float* packed, int64_t panel,
                      WeightForm form = WeightForm::Panels) {
  const int64_t first = first_column_of(p, panel, form);
  return {packed + first * p.patch_size(), first_column_of(p, panel + 1, form) - first};
}

/// Packs `count` inputs of one panel, for every tap, into their places in that panel.
inline void pack_inputs(const Correlation& p, const float* weight, int64_t panel, int64_t input,
                        int64_t count, float* to, WeightForm form = WeightForm::Panels) {
  const int64_t first = first_column_of(p, panel, form);
  const int64_t columns = first_column_of(p, panel + 1, form) - first;
  for (int64_t tap = 0; tap < p.rows.taps * p.columns.taps; ++tap) {
    pack_panel(weight + p.weight.index(first, tap / p.columns.taps, tap % p.columns.taps, input),
               count, p.weight.strides[3], columns, p.weight.strides[0],
               to + (tap * p.in_channels + input) * round_up(columns, kLanes));
  }
}

inline Tensor pack_weights(const Correlation& p, const float* weight,
                           WeightForm form = WeightForm::Panels) {
  constexpr int64_t kInputs = 64;  // A task's part of a panel fits the first cache.
  Tensor packed =
      Tensor::empty({std::max<int64_t>(1, p.patch_size()), round_up(p.out_channels, kLanes)});
  const int64_t parts = ceil_div(p.in_channels, kInputs);
  const int64_t panels = ceil_div(p.out_channels, kPanelColumns);
  parallel_for(panels * parts, [&, to = packed.data()](int64_t task) HWY_ATTR {
    // Neighbouring tasks read neighbouring weights.
    const bool inputs_are_adjacent = p.weight.strides[3] == 1;
    const int64_t index = inputs_are_adjacent ? task / parts : task % panels;
    const int64_t input = (inputs_are_adjacent ? task % parts : task / panels) * kInputs;
    pack_inputs(p, weight, index, input, std::min(kInputs, p.in_channels - input),
                to + first_column_of(p, index, form) * p.patch_size(), form);
  });
  return packed;
}

inline Tensor packed_weights(const Correlation& p, const Tensors& tensors,
                             WeightForm form = WeightForm::Panels) {
  return prepared_weights(p, tensors, form,
                          [&]() HWY_ATTR { return pack_weights(p, tensors.weight.data(), form); });
}

/// A weight gradient whose sum over pixels is cut into slices, by shape alone. Each slice has a
/// copy of its own, and they are added in order,
/// so the bits do not depend on the number of threads.
class SlicedGradient {
 public:
  SlicedGradient(const Output& dw, int64_t slices)
      : dw_(dw),
        size_(dw.tensor.size()),
        slices_(slices),
        others_(slices > 1 ? Tensor::empty({slices - 1, size_}) : Tensor()) {}

  OutputView<float> of(int64_t slice) const {
    return slice == 0 ? dw_ : OutputView(others_.data() + (slice - 1) * size_);
  }

  void add_up() const {
    if (slices_ == 1) return;
    parallel_ranges(
        size_, round_up(grain_for(slices_), 1024), [&](int64_t begin, int64_t end) HWY_ATTR {
          for (int64_t slice = 1; slice < slices_; ++slice) {
            for_each_vector(begin, end,
                            [from = of(slice).data, to = dw_.data](auto d, int64_t i)
                                HWY_ATTR { store(d, hn::LoadU(d, from + i), to + i, true); });
          }
        });
  }

 private:
  OutputView<float> dw_;
  int64_t size_;
  int64_t slices_;
  Tensor others_;
};

}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
