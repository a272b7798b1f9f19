// The launches around a tensor-core product: pack the factors, multiply, and finish what is left.
#include "kernels/conv/cuda/tensor_rung.cuh"

#include <algorithm>

#include "kernels/card.h"
#include "kernels/cuda/workspace.cuh"

namespace fovea::kernels {
namespace {

using Kernels = std::span<const ProductKernel>;

bool fits(const ProductKernel& kernel) {
  return kernel.shared_bytes <= card_of(kThisDevice).shared_bytes_per_block;
}

/// A correlation as the product sees it, once its filter's columns are folded.
struct Arrangement {
  Arrangement(const Correlation& problem, Fold wanted, Precision precision)
      : p(problem),
        layout(p, p.patch_size() > 0 ? wanted : Fold::None, precision),
        input{precision, {p.batch, p.rows.input, p.columns.input, p.in_channels}},
        columns(p.columns) {
    if (layout.fold == Fold::IntoInputs) input.unfold = p.columns;
    if (layout.fold != Fold::None) columns = {input.width(), input.width()};
  }

  int pixels() const { return static_cast<int>(p.batch * p.rows.output * columns.output); }
  int depth_chunks() const { return layout.elements() / chunk_values(layout.precision); }

  ChunkPatches patches(const uint4* packed) const {
    return {packed,
            SmallAxis(p.rows),
            SmallAxis(columns),
            static_cast<int>(p.batch),
            {static_cast<int>(p.rows.output), static_cast<int>(columns.output)},
            {std::max(layout.taps_across, 1), static_cast<int>(input.chunks_per_pixel())}};
  }

  Correlation p;
  FilterLayout layout;
  ImagePacking input;
  Axis columns;
};

int64_t tiles(const ProductKernel& kernel, int64_t rows, int64_t columns) {
  return ceil_div(rows, kernel.rows) * ceil_div(columns, kernel.columns);
}

/// A large tile does more for each byte that it loads, but may hang over the edges, or leave
/// multiprocessors idle. The weight gradient fills them with slices instead. Null if none fits.
const ProductKernel* choose(Kernels kernels, const Arrangement& arranged, bool is_weight_gradient) {
  const auto time_of = [&](const ProductKernel& kernel) {
    const int64_t turns = is_weight_gradient
                              ? tiles(kernel, arranged.layout.filters, arranged.layout.elements())
                              : ceil_div(tiles(kernel, arranged.pixels(), arranged.layout.filters),
                                         card_of(kThisDevice).multiprocessors);
    return static_cast<double>(turns * kernel.rows * kernel.columns) / kernel.efficiency;
  };
  const ProductKernel* best = nullptr;
  for (const ProductKernel& kernel : kernels) {
    if (!fits(kernel) || (is_weight_gradient && kernel.weight_gradient == nullptr)) continue;
    if (best == nullptr || time_of(kernel) < time_of(*best)) best = &kernel;
  }
  return best;
}

const uint4* packed(const ImagePacking& packing, const Tensor& tensor, Workspace& workspace,
                    const Context* context) {
  if (is_packed_already(packing, tensor.data()))
    return reinterpret_cast<const uint4*>(tensor.data());
  auto* chunks = workspace.take<uint4>(packing.chunks());
  if (context != nullptr) pack_images(packing, tensor.data(), chunks, *context);
  return chunks;
}

Epilogue plain_epilogue(const Correlation& p, const Output& out) {
  return {OutputView<float>(out),
          SmallView(p.out),
          {static_cast<int>(p.rows.output), static_cast<int>(p.columns.output)}};
}

/// `statistics` may be null.
void correlate(Kernels kernels, const Arrangement& arranged, const uint4* input,
               const Tensor& weights, const Epilogue& epilogue,
               const BatchNormStatistics* statistics, Workspace& workspace,
               const Context* context) {
  const FilterLayout& layout = arranged.layout;
  const ProductKernel& kernel = *choose(kernels, arranged, /*is_weight_gradient=*/false);
  const int pixels = arranged.pixels();
  const int64_t slices = ceil_div(pixels, kernel.warp_rows);
  auto* filters = workspace.take<uint4>(int64_t{layout.filters} * arranged.depth_chunks());
  auto* partial = layout.fold == Fold::IntoOutputs
                      ? workspace.take<float>(int64_t{pixels} * layout.filters)
                      : nullptr;
  auto* moments =
      statistics != nullptr ? workspace.take<SliceMoments>(slices * layout.filters) : nullptr;
  if (context == nullptr) return;

  // Partial sums are stored plainly, as one long row of pixels, and get their epilogue afterwards.
  const Epilogue direct =
      partial == nullptr
          ? epilogue
          : Epilogue{OutputView(partial), SmallView({0, {0, 0, layout.filters, 1}}), {1, pixels}};
  const bool has_whole_pairs = layout.filters % 2 == 0 && is_aligned(direct.out.data) &&
                               is_aligned(direct.bias) && is_aligned(direct.residual);
  if (arranged.depth_chunks() > 0) pack_filters(layout, weights.data(), filters, *context);
  kernel.correlate({pixels,
                    layout.filters,
                    arranged.patches(input),
                    {filters, layout.filters, arranged.depth_chunks()},
                    direct,
                    has_whole_pairs,
                    moments},
                   layout.precision, 1, *context);
  if (partial != nullptr) shift_and_add(arranged.p, layout, partial, epilogue, *context);
  if (statistics != nullptr) merge_moments(moments, slices, *statistics, *context);
}

/// Enough slices to give each multiprocessor two blocks, but none too short to be worth one.
int slice_pixels(const ProductKernel& kernel, const Arrangement& arranged) {
  constexpr int64_t kShortest = 256;
  constexpr int64_t kLongestStage = 64;
  const int64_t blocks = int64_t{2} * card_of(kThisDevice).multiprocessors;
  const int64_t slices = std::max<int64_t>(
      1, blocks / tiles(kernel, arranged.layout.filters, arranged.layout.elements()));
  return static_cast<int>(
      round_up(std::max(kShortest, ceil_div(arranged.pixels(), slices)), kLongestStage));
}

/// Indices are 32-bit, with room for padded and folded channels, and to step past an edge.
bool is_small_enough(const ConvProblem& p) {
  const int64_t pixels = p.batch * (std::max(p.rows.input, p.rows.output) + p.rows.padding) *
                         std::max(p.columns.input, p.columns.output);
  const int64_t weights = (p.out_channels + 8) * p.rows.taps * p.columns.taps * (p.in_channels + 8);
  return std::max(pixels * std::max({p.in_channels, p.out_channels, int64_t{64}}), weights) <
         INT32_MAX - 65536;
}

template <class Pass>
Correlation first_correlation(const Pass& call) {
  constexpr bool kIsDataGradient = std::is_same_v<Pass, ConvDataGradient>;
  return (kIsDataGradient ? data_gradient_correlations(call.problem)
                          : forward_correlations(call.problem))
      .front();
}

}  // namespace

inline namespace FOVEA_GPU {

bool TensorCorePasses::fits_card() const { return std::ranges::any_of(kernels_, fits); }

template <class Pass>
bool TensorCorePasses::supports(const Pass& call) const {
  const ConvProblem& p = call.problem;
  if (p.precision == Precision::Fp32 || !has_precision(kThisDevice, p.precision) || p.groups != 1 ||
      !is_small_enough(p))
    return false;
  const Correlation pass = first_correlation(call);
  const auto are_few = [&](int64_t channels) {
    return channels <= 4 && p.columns.taps > 1 && channels * p.columns.taps <= 64;
  };
  if (fold_ == Fold::IntoInputs) return are_few(pass.in_channels);
  return fold_ == Fold::None || (are_few(pass.out_channels) && pass.in_channels > 4);
}

template <class Pass>
std::string TensorCorePasses::describe(const Pass& call) const {
  return choose(kernels_, {first_correlation(call), fold_, call.problem.precision},
                std::is_same_v<Pass, ConvWeightGradient>)
      ->name;
}

template bool TensorCorePasses::supports(const ConvForward&) const;
template bool TensorCorePasses::supports(const ConvDataGradient&) const;
template bool TensorCorePasses::supports(const ConvWeightGradient&) const;
template std::string TensorCorePasses::describe(const ConvForward&) const;
template std::string TensorCorePasses::describe(const ConvDataGradient&) const;
template std::string TensorCorePasses::describe(const ConvWeightGradient&) const;

int64_t TensorCorePasses::run(const ConvForward& call, const Context* context) const {
  const Arrangement arranged(first_correlation(call), fold_, call.problem.precision);
  Epilogue epilogue = plain_epilogue(arranged.p, {call.y});
  epilogue.bias = call.bias.data();
  epilogue.residual = call.residual.data();
  epilogue.activation = call.activation;
  const bool wants_statistics = call.statistics.mean && fuses_statistics();
  Workspace workspace(context);
  const uint4* input = packed(arranged.input, call.x, workspace, context);
  correlate(kernels_, arranged, input, call.w, epilogue,
            wants_statistics ? &call.statistics : nullptr, workspace, context);
  return workspace.floats();
}

int64_t TensorCorePasses::run(const ConvDataGradient& call, const Context* context) const {
  const Precision precision = call.problem.precision;
  Workspace workspace(context);
  // The classes of a stride share one packed dy, unless each has its own taps to fold into it.
  const uint4* dy = fold_ != Fold::IntoInputs
                        ? packed({precision, call.problem.y()}, call.dy, workspace, context)
                        : nullptr;
  for (const Correlation& phase : data_gradient_correlations(call.problem)) {
    const Arrangement arranged(phase, fold_, precision);
    if (arranged.layout.fold == Fold::IntoInputs)
      dy = packed(arranged.input, call.dy, workspace, context);
    correlate(kernels_, arranged, dy, call.w, plain_epilogue(phase, call.dx), nullptr, workspace,
              context);
  }
  return workspace.floats();
}

int64_t TensorCorePasses::run(const ConvWeightGradient& call, const Context* context) const {
  const Arrangement arranged(first_correlation(call), fold_, call.problem.precision);
  const FilterLayout& layout = arranged.layout;
  const ProductKernel& kernel = *choose(kernels_, arranged, /*is_weight_gradient=*/true);
  ImagePacking upstream{layout.precision, call.problem.y()};
  if (fold_ == Fold::IntoOutputs)
    upstream = {layout.precision, call.problem.y(), arranged.p.columns, /*is_reversed=*/true};

  Workspace workspace(context);
  const uint4* x = packed(arranged.input, call.x, workspace, context);
  const ChunkMatrix dy{packed(upstream, call.dy, workspace, context), arranged.pixels(),
                       static_cast<int>(upstream.chunks_per_pixel())};
  const int depth = slice_pixels(kernel, arranged);
  const int64_t slices = ceil_div(dy.rows, depth);
  auto* sums = workspace.take<float>(slices * layout.filters * layout.elements());
  if (context != nullptr) {
    kernel.weight_gradient(
        {layout.filters, layout.elements(), arranged.patches(x), dy, depth, sums}, layout.precision,
        slices, *context);
    unpack_weight_gradient(layout, sums, slices, OutputView<float>(call.dw), *context);
  }
  return workspace.floats();
}

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
