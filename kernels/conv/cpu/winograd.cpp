// Winograd's forward pass and data gradient; winograd-inl.h has the mathematics.
//
// The transformed tensors are 2.25 times as large as the real ones, and would cost more to move
// than the multiplications that they save. So a task takes a block of tiles all the way, from the
// input to the finished output, and the block stays in the core's caches. Threads share nothing
// that they have transformed: where cores have no cache in common, doing it twice is quicker.
#include "kernels/conv/cpu/winograd_shapes.h"
#include "kernels/cpu/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/winograd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/conv/cpu/winograd_weights-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace winograd {
namespace {

constexpr int64_t kSliceTiles =
    kTileRows;  // Blocks are made of these, and so are a batchnorm's sums.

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
        weights_(problem, tensors, tiling_.count()),
        groups_(ceil_div(problem.out_channels, kGroup)),
        slices_(ceil_div(tiling_.count(), kSliceTiles)),
        sums_(tensors, slices_, problem.out_channels) {}

  void run() {
    // Threads can divide the tiles, and then each transforms all the weights. Or they can divide a
    // block's outputs, and then each transforms all its inputs. They repeat whichever costs less.
    const int64_t threads = thread_count();
    const int64_t least_tiles = weights_.is_whole() ? 2 * kSliceTiles : p_.out_channels / 4;
    int64_t splits = 1;
    while (splits < std::min(groups_, threads) && tiling_.count() * splits < least_tiles * threads)
      splits *= 2;
    splits = std::min(splits, groups_);
    const int64_t blocks = count_blocks(ceil_div(threads, splits));
    parallel_for(blocks * splits, [&](int64_t task) HWY_ATTR {
      const int64_t split = task % splits;
      run_task(block_at(task / splits, blocks), groups_ * split / splits,
               groups_ * (split + 1) / splits);
    });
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

  /// A multiple of `unit`, if there are tiles enough. The more weights have to be fetched or
  /// transformed for a block, the more tiles should use them.
  int64_t count_blocks(int64_t unit) const {
    int64_t tiles = has_many_weights() ? 66 : 24;
    if (!weights_.is_whole()) tiles = std::clamp<int64_t>(65536 / p_.in_channels, 66, 264);
    return std::min(slices_, round_up(ceil_div(slices_, ceil_div(tiles, kSliceTiles)), unit));
  }

  Block block_at(int64_t index, int64_t blocks) const {
    return {tiling_, slices_ * index / blocks * kSliceTiles,
            std::min(tiling_.count(), slices_ * (index + 1) / blocks * kSliceTiles)};
  }

  void run_task(const Block& block, int64_t first_group, int64_t end_group) {
    const int64_t size = block.count() * std::max(weights_.chunk(), group_width(p_));
    const int64_t product_floats = end_group - first_group > 1
                                       ? Matrices::floats_for(size)
                                       : Matrices::floats_for(size) / kPositions;
    thread_local Scratch scratch;
    float* memory = scratch.floats(product_floats + weights_.chunks() * Matrices::floats_for(size));
    const Inputs inputs{block, memory + product_floats, size};
    transform_tiles(inputs);
    for (int64_t group = first_group; group + 1 < end_group; ++group)
      compute_group(inputs, group, {memory, block.count() * group_width(p_)});
    // The last group's products replace the inputs of the position before, which are still in the
    // first cache, and which nothing needs any more.
    compute_group(inputs, end_group - 1, {inputs.of(0).at(-1), size});
  }

  void transform_tiles(const Inputs& inputs) const {
    for (int64_t tile = inputs.block.first(); tile < inputs.block.end(); ++tile) {
      const TilePixels<6> pixels = tiling_.input_pixels(tensors_.in, tile);
      for (int64_t chunk = 0, chunks = weights_.chunks(); chunk < chunks; ++chunk) {
        transform_inputs(pixels, reader_.formula(), chunk * weights_.chunk(), weights_.depth(chunk),
                         inputs.of(chunk).from(inputs.block.row_of(tile) * weights_.chunk()));
      }
    }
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
  bool has_many_weights() const { return p_.in_channels * p_.out_channels > kGroup * kGroup; }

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
