// The transformed filters, G w G', for winograd.cpp.
#if defined(FOVEA_KERNELS_CONV_CPU_WINOGRAD_WEIGHTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEA_KERNELS_CONV_CPU_WINOGRAD_WEIGHTS_INL_H
#undef FOVEA_KERNELS_CONV_CPU_WINOGRAD_WEIGHTS_INL_H
#else
#define FOVEA_KERNELS_CONV_CPU_WINOGRAD_WEIGHTS_INL_H
#endif

#include <atomic>

#include "kernels/conv/cpu/winograd_tiles-inl.h"
#include "kernels/cpu/scratch.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace winograd {

constexpr int64_t kGroup = 64;  // Outputs that are finished together.

inline int64_t group_width(const Correlation& p) {
  return std::min(kGroup, round_up(p.out_channels, kLanes));
}

/// Transforms the filters of one panel, for `depth` inputs from `input` on.
[[gnu::flatten]] HWY_NOINLINE inline void transform_weights(const Correlation& p,
                                                            const Panel& panel, int64_t input,
                                                            int64_t depth, const Matrices to) {
  const float* from = panel.data + input * panel.width();
  const int64_t tap_stride = p.in_channels * panel.width();
  for (int64_t i = 0, count = depth * panel.width(); i < count; i += kLanes) {
    transform<3, 6, expand_filter>(
        [&](int64_t tap) HWY_ATTR { return hn::LoadU(Floats(), from + tap * tap_stride + i); },
        [&](int64_t position, Vector value) HWY_ATTR { store_ahead(value, to.at(position) + i); });
  }
}

/// Gives them for a group of outputs and a chunk of inputs at a time. They are four times as large
/// as the real ones, so only if they are few are they all kept. Otherwise it is quicker to
/// transform them at each use.
class Weights {
 public:
  Weights(const Correlation& p, const Tensors& tensors, int64_t tiles)
      : p_(p),
        source_(tensors.weight.data()),
        is_whole_(p.in_channels * p.out_channels <= 4 * kGroup * kGroup) {
    // Few tiles use the weights only briefly, so these should not have left the nearest caches.
    const int64_t most = is_whole_ || tiles > 32 ? 128 : 64;
    chunk_ = round_up(ceil_div(p.in_channels, ceil_div(p.in_channels, most)), kWidestVector);
    if (!is_whole_) {
      packed_ = packed_weights(p, tensors);
    } else if (tensors.has_fixed_weights) {
      fixed_ = prepared_weights(p, tensors, WeightForm::Winograd, [&]() HWY_ATTR {
        Tensor all = Tensor::empty({whole_floats()});
        transform_all(all.data());
        return all;
      });
    }
  }

  bool is_whole() const { return is_whole_; }
  int64_t chunk() const { return chunk_; }
  int64_t chunks() const { return ceil_div(p_.in_channels, chunk_); }
  int64_t depth(int64_t chunk) const { return std::min(chunk_, p_.in_channels - chunk * chunk_); }

  /// In each matrix, the group's panels follow one another.
  Matrices get(int64_t group, int64_t chunk) const {
    if (fixed_) return place(fixed_.data(), group, chunk);
    thread_local Scratch scratch;
    thread_local uint64_t held = 0;  // Whose weights the scratch memory holds.
    float* own = scratch.floats(is_whole_ ? whole_floats() : Matrices::floats_for(size()));
    const bool is_held = std::exchange(held, serial_) == serial_;
    if (is_whole_) {
      if (!is_held) transform_all(own);
      return place(own, group, chunk);
    }
    for (int64_t panel = group * kGroupPanels; panel < end_panel(group); ++panel)
      transform_part(panel_of(p_, packed_.data(), panel), panel, chunk, place(own, 0, 0));
    return place(own, 0, 0);
  }

  /// What the get() after that one will read, unless the weights are whole.
  Stretches read_after(int64_t group, int64_t chunk) const {
    if (++chunk == chunks()) {
      chunk = 0;
      group += 1;
    }
    Stretches all;
    for (int64_t i = group * kGroupPanels; i < end_panel(group); ++i) {
      const Panel panel = panel_of(p_, packed_.data(), i);
      for (int64_t tap = 0; tap < 9; ++tap)
        all.emplace_back(panel.data + (tap * p_.in_channels + chunk * chunk_) * panel.width(),
                         depth(chunk) * panel.width());
    }
    return all;
  }

 private:
  static constexpr int64_t kGroupPanels = kGroup / kPanelColumns;
  static inline std::atomic<uint64_t> last_serial = 0;

  int64_t panels() const { return ceil_div(p_.out_channels, kPanelColumns); }
  int64_t end_panel(int64_t group) const { return std::min(panels(), (group + 1) * kGroupPanels); }
  int64_t size() const { return depth(0) * group_width(p_); }
  int64_t whole_floats() const {
    return ceil_div(p_.out_channels, kGroup) * chunks() * Matrices::floats_for(size());
  }
  Matrices place(float* all, int64_t group, int64_t chunk) const {
    return {all + (group * chunks() + chunk) * Matrices::floats_for(size()), size()};
  }

  /// One panel, into its place in the matrices of its group and that chunk.
  void transform_part(const Panel& panel, int64_t index, int64_t chunk, Matrices to) const {
    transform_weights(p_, panel, chunk * chunk_, depth(chunk),
                      to.from(index % kGroupPanels * kPanelColumns * depth(chunk)));
  }

  void transform_all(float* all) const {
    thread_local Scratch scratch;
    float* packed = scratch.floats(p_.patch_size() * std::min(kPanelColumns, group_width(p_)));
    for (int64_t index = 0; index < panels(); ++index) {
      const Panel panel{packed, std::min(kPanelColumns, p_.out_channels - index * kPanelColumns)};
      pack_inputs(p_, source_, index, 0, p_.in_channels, packed);
      for (int64_t chunk = 0; chunk < chunks(); ++chunk)
        transform_part(panel, index, chunk, place(all, index / kGroupPanels, chunk));
    }
  }

  const Correlation& p_;
  const float* source_;
  bool is_whole_;
  uint64_t serial_ = ++last_serial;
  int64_t chunk_;
  Tensor packed_;  ///< Unless they are whole.
  Tensor fixed_;   ///< If they are whole, and are not being trained.
};

}  // namespace winograd
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
