// Winograd's forward pass and data gradient; winograd-inl.h has the mathematics.
//
// The transformed tensors are 2.25 times as large as the real ones, and would cost more to move
// than the multiplications that they save. So a block of tiles goes all the way from the input to
// the finished output while it is in the cache. Where the weights are few, a block is small and is
// one task's own. Where they are many, they must be transformed anew for each block, so a block is
// large, and the threads share it.
#include <numeric>

#include "kernels/conv/cpu/winograd_shapes.h"
#include "kernels/cpu/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/winograd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/conv/cpu/winograd_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace winograd {
namespace {

constexpr int64_t kChunk = 128;  // The most inputs that are multiplied together.
constexpr int64_t kGroup = 64;   // Outputs that are finished together.
constexpr int64_t kSliceTiles =
    kTileRows;  // Blocks are made of these, and so are a batchnorm's sums.

int64_t group_width(const Correlation& p) {
  return std::min(kGroup, round_up(p.out_channels, kLanes));
}

/// Transforms the filters of one panel, for `depth` inputs from `input` on.
[[gnu::flatten]] HWY_NOINLINE void transform_weights(const Correlation& p, const Panel& panel,
                                                     int64_t input, int64_t depth,
                                                     const Matrices to) {
  const float* from = panel.data + input * panel.width();
  const int64_t tap_stride = p.in_channels * panel.width();
  for (int64_t i = 0, count = depth * panel.width(); i < count; i += kLanes) {
    transform<3, 6, expand_filter>(
        [&](int64_t tap) HWY_ATTR { return hn::LoadU(Floats(), from + tap * tap_stride + i); },
        [&](int64_t position, Vector value) HWY_ATTR { store_ahead(value, to.at(position) + i); });
  }
}

/// The transformed weights, for a group of outputs and a chunk of inputs at a time. They are four
/// times as large as the real ones, so unless they are few it is quicker to transform them at each
/// use.
class Weights {
 public:
  Weights(const Correlation& p, const Tensors& tensors)
      : p_(p),
        is_whole_(p.in_channels * p.out_channels <= 128 * 128),
        chunk_(round_up(ceil_div(p.in_channels, ceil_div(p.in_channels, kChunk)), kWidestVector)),
        values_(is_whole_
                    ? prepared_weights(p, tensors, WeightForm::Winograd,
                                       [&]() HWY_ATTR { return transform_all(tensors.weight); })
                    : packed_weights(p, tensors)) {}

  bool is_whole() const { return is_whole_; }
  int64_t chunk() const { return chunk_; }
  int64_t chunks() const { return ceil_div(p_.in_channels, chunk_); }
  int64_t depth(int64_t chunk) const { return std::min(chunk_, p_.in_channels - chunk * chunk_); }

  /// In each matrix, the group's panels follow one another.
  Matrices get(int64_t group, int64_t chunk) const {
    if (is_whole_) return place(values_, group * chunks() + chunk);
    thread_local Scratch scratch;
    const Matrices to(scratch.floats(floats()), size());
    for (int64_t panel = group * kGroupPanels;
         panel < std::min(panels(), (group + 1) * kGroupPanels); ++panel)
      transform_part(values_, panel, chunk * chunk_, depth(chunk), to);
    return to;
  }

  /// What the get() after that one will read.
  Stretches read_after(int64_t group, int64_t chunk) const {
    if (++chunk == chunks()) {
      chunk = 0;
      group += 1;
    }
    Stretches all;
    for (int64_t i = group * kGroupPanels; i < std::min(panels(), (group + 1) * kGroupPanels);
         ++i) {
      const Panel panel = panel_of(p_, values_.data(), i);
      for (int64_t tap = 0; tap < 9; ++tap)
        all.emplace_back(panel.data + (tap * p_.in_channels + chunk * chunk_) * panel.width(),
                         depth(chunk) * panel.width());
    }
    return all;
  }

 private:
  static constexpr int64_t kGroupPanels = kGroup / kPanelColumns;

  int64_t panels() const { return ceil_div(p_.out_channels, kPanelColumns); }
  int64_t size() const { return depth(0) * group_width(p_); }
  int64_t floats() const { return Matrices::floats_for(size()); }
  Matrices place(const Tensor& all, int64_t index) const {
    return {all.data() + index * floats(), size()};
  }

  /// Some inputs of one panel, into their place in the matrices of their group and chunk.
  void transform_part(const Tensor& packed, int64_t index, int64_t input, int64_t count,
                      Matrices to) const {
    const Panel panel = panel_of(p_, packed.data(), index);
    const int64_t offset = index % kGroupPanels * kPanelColumns * depth(input / chunk_) +
                           input % chunk_ * panel.width();
    transform_weights(p_, panel, input, count, to.from(offset));
  }

  Tensor transform_all(const Tensor& weight) const {
    constexpr int64_t kInputs = kWidestVector;
    const Tensor packed = pack_weights(p_, weight.data());
    const int64_t parts = ceil_div(p_.in_channels, kInputs);
    Tensor all = Tensor::empty({ceil_div(p_.out_channels, kGroup) * chunks(), floats()});
    parallel_for(panels() * parts, [&](int64_t task) HWY_ATTR {
      const int64_t panel = task / parts;
      const int64_t input = task % parts * kInputs;
      transform_part(packed, panel, input, std::min(kInputs, p_.in_channels - input),
                     place(all, panel / kGroupPanels * chunks() + input / chunk_));
    });
    return all;
  }

  const Correlation& p_;
  bool is_whole_;
  int64_t chunk_;
  Tensor values_;
};

/// Turns the products of a tile that lies inside the image into whole vectors of results. It does
/// what Tensors::finish does, but asks each question once for all 16 pixels.
[[gnu::flatten]] HWY_NOINLINE void finish_whole(const Matrices products, const Tensors& t,
                                                const std::array<int64_t, 16>& pixels,
                                                int64_t first_channel, int64_t count) {
  const Floats d;
  for (int64_t c = 0; c < count; c += kLanes) {
    const int64_t channel = first_channel + c;
    Line<16> values{};
    transform<6, 4, collect<4>>([&](int64_t position)
                                    HWY_ATTR { return load_ahead(products.at(position) + c); },
                                [&](int64_t i, Vector value) HWY_ATTR { values[i] = value; });
    const auto update = [&](const auto& change) HWY_ATTR {
#pragma GCC unroll 16
      for (size_t i = 0; i < values.size(); ++i) values[i] = change(values[i], pixels[i] + channel);
    };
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
}

/// Any other tile's results wait here, until those that are wanted have been picked out.
struct TileResults {
  [[gnu::flatten]] HWY_NOINLINE TileResults(const Matrices products, int64_t count) {
    for (int64_t c = 0; c < count; c += kLanes) {
      transform<6, 4, collect<4>>(
          [&](int64_t position) HWY_ATTR { return load_ahead(products.at(position) + c); },
          [&](int64_t i, Vector value) HWY_ATTR { hn::Store(value, Floats(), sums[i] + c); });
    }
  }

  HWY_ALIGN float sums[16][kGroup];
};

/// Where some tiles' results lie.
class Places {
 public:
  void add(int64_t place) { all_[count_++] = place; }
  std::span<const int64_t> last(size_t count) const { return all().last(count); }
  std::span<const int64_t> all() const { return std::span(all_).first(count_); }

 private:
  std::array<int64_t, 16 * kSliceTiles> all_;
  size_t count_ = 0;
};

class Winograd {
 public:
  Winograd(const Correlation& problem, const Tensors& tensors)
      : p_(problem),
        tensors_(tensors),
        reader_(tensors.input_norm),
        tiling_(problem),
        weights_(problem, tensors),
        groups_(ceil_div(problem.out_channels, kGroup)),
        slices_(ceil_div(tiling_.count(), kSliceTiles)),
        sums_(tensors, slices_, problem.out_channels) {}

  void run() {
    const bool has_few_tiles = slices_ < 2 * thread_count() && groups_ > 1;
    weights_.is_whole() && !has_few_tiles ? run_own_blocks() : run_shared_blocks();
    sums_.finish();
  }

 private:
  /// A block and its transformed input: a set of matrices for each chunk of channels.
  struct Inputs {
    Matrices of(int64_t chunk) const { return {data + chunk * Matrices::floats_for(size), size}; }

    const Block& block;
    float* data;
    int64_t size;
  };

  /// How many blocks there are, if each has about `tiles` and their number is a multiple of `unit`.
  int64_t count_blocks(int64_t tiles, int64_t unit) const {
    return std::min(slices_, round_up(ceil_div(slices_, ceil_div(tiles, kSliceTiles)), unit));
  }

  Block block_at(int64_t index, int64_t blocks) const {
    return {tiling_, slices_ * index / blocks * kSliceTiles,
            std::min(tiling_.count(), slices_ * (index + 1) / blocks * kSliceTiles)};
  }

  void run_own_blocks() {
    // The more weights have to be fetched for a block, the more tiles should use them.
    const int64_t blocks = count_blocks(has_many_weights() ? 66 : 24, thread_count());
    parallel_for(blocks, [&](int64_t index) HWY_ATTR {
      thread_local Scratch scratch;
      const Block block = block_at(index, blocks);
      const int64_t size = block.count() * std::max(weights_.chunk(), group_width(p_));
      const int64_t pitch = Matrices::floats_for(size) / kPositions;
      float* memory = scratch.floats(pitch + weights_.chunks() * Matrices::floats_for(size));
      const Inputs inputs{block, memory + pitch, size};
      transform_tiles(inputs, block.first(), block.end());
      for (int64_t group = 0; group + 1 < groups_; ++group)
        compute_group(inputs, group, room_for_products(block));
      // The last group's products replace the inputs of the position before, which are still in the
      // first cache, and which nothing needs any more.
      compute_group(inputs, groups_ - 1, Matrices(memory, size));
    });
  }

  /// A wave is as many blocks as it takes for their groups to keep all threads evenly busy.
  void run_shared_blocks() {
    constexpr int64_t kWaveTiles = 264;
    const int64_t threads = thread_count();
    const int64_t wave = groups_ >= 4 * threads ? 1 : threads / std::gcd(threads, groups_);
    const int64_t blocks = count_blocks(std::max<int64_t>(36, kWaveTiles / wave), wave);
    const int64_t most_slices = ceil_div(slices_, blocks);
    const int64_t size = most_slices * kSliceTiles * weights_.chunk();
    const int64_t block_floats = weights_.chunks() * Matrices::floats_for(size);
    const Tensor memory = Tensor::empty({std::min(wave, blocks), block_floats});

    for (int64_t first = 0; first < blocks; first += wave) {
      std::vector<Block> some;
      for (int64_t i = first; i < std::min(blocks, first + wave); ++i)
        some.push_back(block_at(i, blocks));
      const auto inputs_of = [&](int64_t i) {
        return Inputs{some[i], memory.data() + i * block_floats, size};
      };
      parallel_for(std::ssize(some) * most_slices, [&](int64_t task) HWY_ATTR {
        const Inputs inputs = inputs_of(task / most_slices);
        const int64_t tile = inputs.block.first() + task % most_slices * kSliceTiles;
        transform_tiles(inputs, tile, std::min(inputs.block.end(), tile + kSliceTiles));
      });
      parallel_for(std::ssize(some) * groups_, [&](int64_t task) HWY_ATTR {
        const Inputs inputs = inputs_of(task / groups_);
        compute_group(inputs, task % groups_, room_for_products(inputs.block));
      });
    }
  }

  void transform_tiles(const Inputs& inputs, int64_t first, int64_t end) const {
    for (int64_t tile = first; tile < end; ++tile) {
      const TilePixels<6> pixels = tiling_.input_pixels(tensors_.in, tile);
      for (int64_t chunk = 0, chunks = weights_.chunks(); chunk < chunks; ++chunk) {
        transform_inputs(pixels, reader_.formula(), chunk * weights_.chunk(), weights_.depth(chunk),
                         inputs.of(chunk).from(inputs.block.row_of(tile) * weights_.chunk()));
      }
    }
  }

  Matrices room_for_products(const Block& block) const {
    thread_local Scratch scratch;
    const int64_t size = block.count() * group_width(p_);
    return {scratch.floats(Matrices::floats_for(size)), size};
  }

  void compute_group(const Inputs& inputs, int64_t group, const Matrices products) {
    const Block& block = inputs.block;
    const int64_t channel = group * kGroup;
    const int64_t count = std::min(kGroup, p_.out_channels - channel);
    for (int64_t chunk = 0; chunk < weights_.chunks(); ++chunk)
      multiply(inputs, group, chunk, products);
    for (int64_t first = block.first(); first < block.end(); first += kSliceTiles) {
      Places places;
      for (int64_t tile = first; tile < std::min(block.end(), first + kSliceTiles); ++tile)
        finish(tile, products.from(block.row_of(tile) * group_width(p_)), channel, count, places);
      tensors_.finish_curve(places.all(), channel, count);
      sums_.add(first / kSliceTiles, places.all(), channel, count, /*is_first=*/true);
    }
  }

  /// Whether the transformed weights are too many to stay in the second cache.
  bool has_many_weights() const { return p_.in_channels * p_.out_channels > 64 * 64; }

  /// What to fetch while a group and a chunk are multiplied, a list for each Stream.
  std::array<Stretches, 3> wanted_next(const Inputs& inputs, const Matrices& weights, int64_t group,
                                       int64_t chunk) const {
    const Block& block = inputs.block;
    const Stretches own_weights{{weights.at(1), weights.end()}};
    if (!weights_.is_whole())
      return {Stretches{{inputs.of(chunk).at(1), inputs.of(chunk).end()}},
              weights_.read_after(group, chunk), own_weights};
    // The next block's input is wanted after the last group, and this one's output after the first.
    const bool is_last = group + 1 == groups_ && chunk + 1 == weights_.chunks();
    const bool is_first = group == 0 && chunk == 0 && !tensors_.pools;
    const float* other =
        tensors_.residual != nullptr ? tensors_.residual : sums_.also_read().front();
    const auto outputs_of = [&](const float* data) {
      return tiling_.output_under(is_first ? data : nullptr, block.first(), block.end());
    };
    return {tiling_.input_under(is_last ? tensors_.in : nullptr, block.end(),
                                block.end() + block.count()),
            outputs_of(tensors_.out.data), has_many_weights() ? own_weights : outputs_of(other)};
  }

  void multiply(const Inputs& all_inputs, int64_t group, int64_t chunk,
                const Matrices products) const {
    const Block& block = all_inputs.block;
    const Matrices inputs = all_inputs.of(chunk);
    const Matrices weights = weights_.get(group, chunk);
    const int64_t depth = weights_.depth(chunk);
    const int64_t stride = group_width(p_);
    const int64_t columns = round_up(std::min(kGroup, p_.out_channels - group * kGroup), kLanes);
    const int64_t panels = ceil_div(columns, kPanelColumns);
    Prefetcher ahead(wanted_next(all_inputs, weights, group, chunk), kPositions * panels,
                     block.mean_rows(), depth);
    for (int64_t position = 0; position < kPositions; ++position) {
      const auto [first, rows] = block.rows_at(position);
      for (int64_t c = 0; c < columns; c += kPanelColumns) {
        multiply_plain(
            {inputs.at(position) + first * weights_.chunk(), weights_.chunk(), 1, rows, depth,
             weights.at(position) + c * depth, std::min(kPanelColumns, columns - c),
             products.at(position) + first * stride + c, stride,
             /*accumulate=*/chunk > 0},
            ahead.streams());
      }
    }
  }

  /// Turns one tile's products into `count` stored channels, and adds their places to the list.
  void finish(int64_t tile, const Matrices products, int64_t channel, int64_t count,
              Places& places) const {
    if (tensors_.pools) return finish_pooled(tile, {products, count}, channel, count, places);
    const std::array<int64_t, 16> pixels = tiling_.outputs(tile);
    for (const int64_t pixel : pixels) {
      if (pixel >= 0) places.add(pixel);
    }
    for (const float* other : sums_.also_read()) {
      for (size_t i = 0; other != nullptr && i < pixels.size(); ++i) {
        for (int64_t c = 0; c < count && pixels[i] >= 0; c += kWidestVector)
          fetch(other, pixels[i] + channel + c);
      }
    }
    if (pixels.back() >= 0 && count % kLanes == 0)
      return finish_whole(products, tensors_, pixels, channel, count);
    const TileResults results(products, count);
    const Tensors tensors = tensors_;  // On the stack, its fields can stay in registers.
    for (size_t i = 0; i < pixels.size(); ++i) {
      for_each_vector(0, pixels[i] >= 0 ? count : 0, [&](auto d, int64_t c) HWY_ATTR {
        tensors.finish(d, hn::LoadU(d, results.sums[i] + c), pixels[i] + channel + c, channel + c);
      });
    }
  }

  void finish_pooled(int64_t tile, const TileResults& results, int64_t channel, int64_t count,
                     Places& places) const {
    const Position corner = tiling_.tiles.position(tile);
    const int64_t rows = std::min<int64_t>(2, p_.rows.output / 2 - 2 * corner.row);
    const int64_t columns = std::min<int64_t>(2, p_.columns.output / 2 - 2 * corner.column);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column)
        places.add(p_.out.index(corner.image, 2 * corner.row + row, 2 * corner.column + column, 0));
      store_pooled(tensors_, results.sums[8 * row], results.sums[8 * row + 4], kGroup,
                   places.last(columns), channel, count);
    }
  }

  const Correlation& p_;
  const Tensors& tensors_;
  InputReader reader_;
  Tiling tiling_;
  Weights weights_;
  int64_t groups_;
  int64_t slices_;
  ResultSums sums_;
};

}  // namespace

void forward(const ConvForward& call, const Context& /*context*/) {
  const Correlation p = correlation_of_group(call.problem, 0);
  Winograd(call.pool.is_wanted ? cropped_for_pool(p) : p, Tensors(call)).run();
}

void data_gradient(const ConvDataGradient& call, const Context& /*context*/) {
  Winograd(data_gradient_correlations(call.problem).front(), Tensors(call)).run();
}

}  // namespace winograd

using winograd::data_gradient;
using winograd::forward;

}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(forward);
HWY_EXPORT(data_gradient);

constexpr Fusions kForwardFusions = FusesInputNorm | FusesPooling;

const Row<ConvForward> forward_row(
    {.name = "winograd",
     .rung = 4,
     .supports = suits_winograd,
     .launch = FOVEA_SIMD(forward),
     .fuses_everything = true,
     .example = fused_example<winograd_example<ConvForward>, kForwardFusions>,
     .is_worthwhile = winograd_pays,
     .fuses_on_request = kForwardFusions});
const Row<ConvDataGradient> data_gradient_row(
    {.name = "winograd",
     .rung = 4,
     .supports = suits_winograd,
     .launch = FOVEA_SIMD(data_gradient),
     .example = fused_example<winograd_example<ConvDataGradient>, FusesSums>,
     .is_worthwhile = winograd_pays,
     .fuses_on_request = FusesSums});

}  // namespace
}  // namespace fovea::kernels
#endif
