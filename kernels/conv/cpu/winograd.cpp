// Winograd's forward pass and data gradient; winograd-inl.h has the mathematics.
//
// The transformed tensors are 2.25 times as large as the real ones, and would cost more to move
// than the multiplications that they save. So a task takes a block of tiles all the way, from the
// input to the finished output, and the block stays in the core's cache.
#include <optional>

#include "kernels/conv/cpu/winograd_shapes.h"
#include "kernels/cpu/scratch.h"
#include "kernels/ops/batchnorm/cpu/slice_sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/winograd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/conv/cpu/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

using winograd::kPositions;
using winograd::Line;
using winograd::Matrices;
using winograd::Vector;

constexpr int64_t kGroup = 64;  // Outputs that are finished together.
constexpr int64_t kChunk = 64;  // Inputs that are multiplied together.

/// Transforms the filters of one panel, for `depth` inputs from `input` on.
[[gnu::flatten]] HWY_NOINLINE void transform_weights(const Correlation& p, const Panel& panel,
                                                     int64_t input, int64_t depth,
                                                     const Matrices to) {
  const float* from = panel.data + input * panel.width();
  const int64_t tap_stride = p.in_channels * panel.width();
  for (int64_t i = 0, count = depth * panel.width(); i < count; i += kLanes) {
    winograd::transform<3, 6, winograd::expand_filter>(
        [&](int64_t tap) HWY_ATTR { return hn::LoadU(Floats(), from + tap * tap_stride + i); },
        [&](int64_t position, Vector value)
            HWY_ATTR { hn::StoreU(value, Floats(), to.at(position) + i); });
  }
}

/// The transformed weights, a panel and a chunk of inputs at a time. They are four times as large
/// as the real ones, so unless they are few it is quicker to transform them at each use.
class Weights {
 public:
  Weights(const Correlation& p, const Tensors& tensors)
      : p_(p),
        is_whole_(p.in_channels * p.out_channels <= 4 * kChunk * kGroup),
        chunk_(std::min(p.in_channels, kChunk)),
        values_(is_whole_
                    ? prepared_weights(p, tensors, WeightForm::Winograd,
                                       [&]() HWY_ATTR { return transform_all(tensors.weight); })
                    : packed_weights(p, tensors)) {}

  bool is_whole() const { return is_whole_; }
  int64_t chunk() const { return chunk_; }
  int64_t chunks() const { return ceil_div(p_.in_channels, chunk_); }
  int64_t depth(int64_t chunk) const { return std::min(chunk_, p_.in_channels - chunk * chunk_); }

  Matrices get(int64_t panel, int64_t chunk) const {
    if (is_whole_) return place(values_, panel * chunks() + chunk);
    thread_local Scratch scratch;
    const Matrices to(scratch.floats(floats()), size());
    transform_weights(p_, panel_of(p_, values_.data(), panel), chunk * chunk_, depth(chunk), to);
    return to;
  }

  /// A 36th of what a later get() will read.
  PrefetchRange part_to_fetch(int64_t panel, int64_t chunk, int64_t position) const {
    if (panel * kPanelColumns >= p_.out_channels) return {};
    const Panel packed = panel_of(p_, values_.data(), panel);
    const float* tap =
        packed.data + (position / 4 * p_.in_channels + chunk * chunk_) * packed.width();
    return PrefetchRange{{tap, tap + depth(chunk) * packed.width()}}.part(position % 4, 4);
  }

 private:
  int64_t size() const { return chunk_ * std::min(kPanelColumns, p_.out_channels); }
  int64_t floats() const { return Matrices::floats_for(size()); }
  Matrices place(const Tensor& all, int64_t index) const {
    return {all.data() + index * floats(), size()};
  }

  Tensor transform_all(const Tensor& weight) const {
    constexpr int64_t kInputs = kWidestVector;
    const Tensor packed = pack_weights(p_, weight.data());
    const int64_t panels = ceil_div(p_.out_channels, kPanelColumns);
    const int64_t parts = p_.in_channels / kInputs;
    Tensor all = Tensor::empty({panels * chunks(), floats()});
    parallel_for(panels * parts, [&](int64_t task) HWY_ATTR {
      const Panel panel = panel_of(p_, packed.data(), task / parts);
      const int64_t input = task % parts * kInputs;
      Matrices to = place(all, task / parts * chunks() + input / chunk_);
      to.data += input % chunk_ * panel.width();
      transform_weights(p_, panel, input, kInputs, to);
    });
    return all;
  }

  const Correlation& p_;
  bool is_whole_;
  int64_t chunk_;
  Tensor values_;
};

/// Where a tile's channels go, and what is fused to them.
struct Finisher {
  /// As Tensors::finish, but asking each question once for all 16 pixels.
  HWY_INLINE void store_whole(Line<16>& values, int64_t channel) const {
    const Floats d;
    const auto update = [&](const auto& change) HWY_ATTR {
#pragma GCC unroll 16
      for (size_t i = 0; i < values.size(); ++i) values[i] = change(values[i], pixels[i] + channel);
    };
    const Tensors& t = tensors;
    if (t.out.accumulate)
      update([&](Vector sum, int64_t at) HWY_ATTR { return sum + hn::LoadU(d, t.out.data + at); });
    if (t.bias != nullptr)
      update([&](Vector sum, int64_t) HWY_ATTR { return sum + hn::LoadU(d, t.bias + channel); });
    if (t.residual != nullptr)
      update([&](Vector sum, int64_t at) HWY_ATTR { return sum + hn::LoadU(d, t.residual + at); });
    if (t.activation.slope != 1)
      update([&](Vector sum, int64_t) HWY_ATTR { return rectify(d, sum, t.activation); });
    update([&, out = t.out.data](Vector sum, int64_t at) HWY_ATTR {
      hn::StoreU(sum, d, out + at);
      return sum;
    });
  }

  HWY_INLINE void store(Line<16>& values, int64_t channel) const {
    store_before_curve(values, channel);
    if (!tensors.activation.is_curved()) return;
    for (const int64_t pixel : pixels) {
      if (pixel >= 0) tensors.finish_curve({&pixel, 1}, channel, kLanes);
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < values.size(); ++i) {
      if (pixels[i] >= 0) values[i] = hn::LoadU(Floats(), tensors.out.data + pixels[i] + channel);
    }
  }

  HWY_INLINE void store_before_curve(Line<16>& values, int64_t channel) const {
    if (pixels.back() >= 0) return store_whole(values, channel);
#pragma GCC unroll 16
    for (size_t i = 0; i < values.size(); ++i) {
      if (pixels[i] >= 0)
        values[i] = tensors.finish(Floats(), values[i], pixels[i] + channel, channel);
    }
  }

  HWY_INLINE void add_moments(const Line<16>& values, const SliceSums::Slice& to, int64_t c,
                              bool is_first) const {
    const Floats d;
    if (is_first) hn::StoreU(values[0], d, to.pivots + c);
    const Vector pivot = hn::LoadU(d, to.pivots + c);
    Vector sum = hn::Zero(d);
    Vector squares = hn::Zero(d);
#pragma GCC unroll 16
    for (size_t i = 0; i < values.size(); ++i) {
      if (pixels[i] < 0) continue;
      sum = sum + (values[i] - pivot);
      squares = hn::MulAdd(values[i] - pivot, values[i] - pivot, squares);
    }
    HWY_NAMESPACE::store(d, sum, to.sums + c, !is_first);
    HWY_NAMESPACE::store(d, squares, to.squares + c, !is_first);
  }

  const Tensors& tensors;
  std::array<int64_t, 16> pixels;
};

/// Turns one tile's products into `count` finished channels. `sums` may be null.
[[gnu::flatten]] HWY_NOINLINE void finish_tile(const Matrices products, const Finisher& finisher,
                                               int64_t channel, int64_t count,
                                               const SliceSums::Slice* sums, bool is_first) {
  for (int64_t c = 0; c < count; c += kLanes) {
    Line<16> values{};
    winograd::transform<6, 4, winograd::collect<4>>(
        [&](int64_t position) HWY_ATTR { return hn::LoadU(Floats(), products.at(position) + c); },
        [&](int64_t i, Vector value) HWY_ATTR { values[i] = value; });
    finisher.store(values, channel + c);
    if (sums != nullptr) finisher.add_moments(values, *sums, c, is_first);
  }
}

class Winograd {
 public:
  Winograd(const Correlation& problem, const Tensors& tensors)
      : p_(problem),
        tensors_(tensors),
        tiling_(problem),
        weights_(problem, tensors),
        groups_(ceil_div(problem.out_channels, kGroup)),
        block_tiles_(tiles_in_a_block()),
        blocks_(ceil_div(tiling_.count(), block_tiles_)),
        input_rows_(multiples_of(weights_.chunk(), block_tiles_)),
        product_rows_(multiples_of(group_width(), block_tiles_)) {}

  void run() {
    // A block's output channels can be split among several tasks. Each of them transforms the
    // block's input again, so a block is split only if threads would otherwise be idle.
    const int64_t splits =
        blocks_ % thread_count() == 0
            ? 1
            : std::min(groups_, ceil_div(int64_t{blocks_ == 1 ? 1 : 3} * thread_count(), blocks_));
    if (tensors_.statistics != nullptr) sums_.emplace(blocks_, p_.out_channels);
    parallel_for(blocks_ * splits, [&](int64_t task) HWY_ATTR {
      const int64_t split = task % splits;
      run_task(task / splits, groups_ * split / splits, groups_ * (split + 1) / splits);
    });
    if (sums_) sums_->merge_into(*tensors_.statistics);
  }

 private:
  /// Some tiles, and a thread's memory for them.
  struct Block {
    int64_t index;
    int64_t first;
    int64_t count;
    float* inputs;
    Matrices products;
  };

  int64_t group_width() const { return std::min(kGroup, p_.out_channels); }
  int64_t input_floats() const { return Matrices::floats_for(block_tiles_ * weights_.chunk()); }
  Matrices inputs_of(const Block& block, int64_t chunk) const {
    return {block.inputs + chunk * input_floats(), block_tiles_ * weights_.chunk()};
  }

  /// The more weights have to be fetched or transformed for a block,
  /// the more tiles should use them.
  int64_t tiles_in_a_block() const {
    const int64_t most = p_.in_channels * p_.out_channels <= kChunk * kGroup ? 18 : 36;
    const int64_t count = tiling_.count();
    const int64_t even = round_up(ceil_div(count, ceil_div(count, most)), kTileRows);
    return std::clamp<int64_t>(count / ceil_div(tensors_.wanted_tasks(), groups_), 1, even);
  }

  void run_task(int64_t index, int64_t first_group, int64_t end_group) {
    thread_local Scratch scratch;
    const int64_t product_size = block_tiles_ * group_width();
    const Matrices products(
        scratch.floats(Matrices::floats_for(product_size) + weights_.chunks() * input_floats()),
        product_size);
    const int64_t first = index * block_tiles_;
    const Block block{index, first, std::min(block_tiles_, tiling_.count() - first), products.end(),
                      products};

    for (int64_t tile = 0; tile < block.count; ++tile) {
      const auto pixels = tiling_.pixels(tensors_.in, tiling_.inputs(first + tile));
      for (int64_t chunk = 0; chunk < weights_.chunks(); ++chunk) {
        winograd::transform_pixels<6, winograd::input_transform>(
            pixels, chunk * weights_.chunk(), weights_.depth(chunk), inputs_of(block, chunk),
            input_rows_[tile]);
      }
    }
    for (int64_t group = first_group; group < end_group; ++group) {
      for (int64_t chunk = 0; chunk < weights_.chunks(); ++chunk) multiply(block, group, chunk);
      finish(block, group);
    }
  }

  void multiply(const Block& block, int64_t group, int64_t chunk) const {
    constexpr int64_t kGroupPanels = kGroup / kPanelColumns;
    const Matrices inputs = inputs_of(block, chunk);
    const auto count = static_cast<size_t>(block.count);
    const int64_t end = block.first + block.count;
    const Lookahead images{{tiling_.new_input(tensors_.in, end, end + block.count)},
                           {tiling_.new_output(tensors_.out.data, block.first, end)}};
    const int64_t panels = ceil_div(p_.out_channels, kPanelColumns);
    const int64_t chunks = weights_.chunks();

    for (int64_t panel = group * kGroupPanels; panel < std::min(panels, (group + 1) * kGroupPanels);
         ++panel) {
      const Matrices weights = weights_.get(panel, chunk);
      const int64_t columns = std::min(kPanelColumns, p_.out_channels - panel * kPanelColumns);
      for (int64_t position = 0; position < kPositions; ++position) {
        const int64_t part = (panel * chunks + chunk) * kPositions + position;
        const int64_t parts = panels * chunks * kPositions;
        Lookahead ahead = images.part(part, parts);
        if (!weights_.is_whole()) {
          ahead = {{{inputs.at(position + 1), inputs.at(position + 2)}},
                   weights_.part_to_fetch(chunk + 1 < chunks ? panel : panel + kGroupPanels,
                                          (chunk + 1) % chunks, position)};
        } else if (panels * chunks > kGroupPanels) {
          ahead.first = {{weights.at(position + 1), weights.at(position + 2)}};
        }

        multiply_panel({inputs.at(position), std::span(input_rows_).first(count), kOneRun,
                        weights_.depth(chunk)},
                       {weights.at(position), columns},
                       {block.products.at(position) + panel % kGroupPanels * kPanelColumns,
                        std::span(product_rows_).first(count), chunk > 0},
                       ahead);
      }
    }
  }

  void finish(const Block& block, int64_t group) {
    const int64_t channel = group * kGroup;
    const SliceSums::Slice sums = sums_ ? sums_->at(block.index, channel) : SliceSums::Slice();
    int64_t rows = 0;
    for (int64_t tile = 0; tile < block.count; ++tile) {
      const Finisher finisher{tensors_, tiling_.outputs(block.first + tile)};
      Matrices products = block.products;
      products.data += product_rows_[tile];
      finish_tile(products, finisher, channel, std::min(kGroup, p_.out_channels - channel),
                  sums_ ? &sums : nullptr, tile == 0);
      if (sums_)
        rows += std::ranges::count_if(finisher.pixels, [](int64_t pixel) { return pixel >= 0; });
    }
    if (sums_ && group == 0) sums_->set_rows(block.index, rows);
  }

  const Correlation& p_;
  const Tensors& tensors_;
  winograd::Tiling tiling_;
  Weights weights_;
  int64_t groups_;
  int64_t block_tiles_;
  int64_t blocks_;
  std::vector<int64_t> input_rows_;
  std::vector<int64_t> product_rows_;
  std::optional<SliceSums> sums_;
};

void forward(const ConvForward& call, const Context& /*context*/) {
  Winograd(forward_correlations(call.problem).front(), Tensors(call)).run();
}

void data_gradient(const ConvDataGradient& call, const Context& /*context*/) {
  Winograd(data_gradient_correlations(call.problem).front(), Tensors(call)).run();
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(forward);
HWY_EXPORT(data_gradient);

const Row<ConvForward> forward_row({.name = "winograd",
                                    .rung = 4,
                                    .supports = suits_winograd,
                                    .launch = FOVEA_SIMD(forward),
                                    .fuses_everything = true,
                                    .example = winograd_example<ConvForward>,
                                    .is_worthwhile = winograd_pays});
const Row<ConvDataGradient> data_gradient_row({.name = "winograd",
                                               .rung = 4,
                                               .supports = suits_winograd,
                                               .launch = FOVEA_SIMD(data_gradient),
                                               .example = winograd_example<ConvDataGradient>,
                                               .is_worthwhile = winograd_pays});

}  // namespace
}  // namespace fovea::kernels
#endif
