// The launches around a tensor-core product: choose a tile, pack what needs it, multiply, and
// finish what is left.
#include "kernels/conv/cuda/tensor/rung.cuh"

#include <algorithm>

#include "kernels/cuda/workspace.cuh"

namespace fovea::kernels {
namespace {

using Kernels = std::span<const ProductKernel>;

/// A correlation as the product sees it, once its filter's columns are folded.
struct Arrangement {
  Arrangement(const Correlation& problem, Fold wanted, Precision precision)
      : p(problem),
        layout(p, p.patch_size() > 0 ? wanted : Fold::None, precision),
        input{precision, {p.batch, p.rows.input, p.columns.input, p.in_channels}},
        columns(p.columns) {
    if (layout.fold == Fold::IntoInputs) input.unfold = p.columns;
    if (layout.fold != Fold::None) columns = {input.width(), input.width()};
    if (p.patch_size() == 0)
      p.rows.taps = 0;  // By this a loader knows that it has nothing to read.
  }

  int pixels() const { return static_cast<int>(p.batch * p.rows.output * columns.output); }
  int depth_chunks() const { return layout.elements() / chunk_values(layout.precision); }

  /// Of the packed input, where some tap reaches it.
  int64_t input_bytes() const {
    return 16 * p.batch * p.rows.inputs_reached() * columns.inputs_reached() *
           input.chunks_per_pixel();
  }

  ChunkPatches patches(const uint4* packed) const {
    return {packed,
            SmallAxis(p.rows),
            SmallAxis(columns),
            static_cast<int>(p.batch),
            {p.rows.output, columns.output},
            {layout.taps_across, input.chunks_per_pixel()}};
  }

  Correlation p;
  FilterLayout layout;
  ImagePacking input;
  Axis columns;
};

int64_t tiles(const ProductKernel& kernel, int64_t rows, int64_t columns) {
  return ceil_div(rows, kernel.rows) * ceil_div(columns, kernel.columns);
}

int64_t weight_tiles(const ProductKernel& kernel, const FilterLayout& layout) {
  return tiles(kernel, layout.filters, layout.elements());
}

/// Enough slices to fill each multiprocessor with blocks, but none too short to be worth one. Nor
/// is any very long: tensor cores truncate, so the error of a sum grows with its length.
int slice_pixels(const ProductKernel& kernel, const Arrangement& arranged) {
  constexpr int64_t kShortest = 256;
  constexpr int64_t kLongest = 32'000;
  constexpr int64_t kLongestStage = 64;
  const int64_t blocks = int64_t{kernel.blocks} * card_of(kThisDevice).multiprocessors;
  const int64_t at_once = std::max<int64_t>(1, blocks / weight_tiles(kernel, arranged.layout));
  const int64_t slices = round_up(ceil_div(arranged.pixels(), kLongest), at_once);
  return static_cast<int>(
      round_up(std::max(kShortest, ceil_div(arranged.pixels(), slices)), kLongestStage));
}

/// The blocks that the busiest multiprocessor gets.
double turns_for(int64_t blocks) {
  return static_cast<double>(ceil_div(blocks, card_of(kThisDevice).multiprocessors));
}

/// A large tile does more for each byte that it loads. But it may hang over the edges, or leave
/// multiprocessors idle, or with too few blocks to have one to run while the others wait.
double correlation_cost(const ProductKernel& kernel, const Arrangement& arranged) {
  const double turns = turns_for(tiles(kernel, arranged.pixels(), arranged.layout.filters));
  return std::max(turns, 0.6 * kernel.blocks) / kernel.efficiency;
}

/// The weight gradient fills idle multiprocessors with slices instead. Storing a slice and adding
/// it up then takes about as long as twelve stages do, which counts against large tiles.
double weight_gradient_cost(const ProductKernel& kernel, const Arrangement& arranged) {
  const int pixels = slice_pixels(kernel, arranged);
  const int64_t slices = ceil_div(arranged.pixels(), pixels);
  return turns_for(weight_tiles(kernel, arranged.layout) * slices) *
         (std::min(pixels, arranged.pixels()) / kernel.efficiency +
          12 * kernel.stage_chunks * chunk_values(arranged.layout.precision));
}

const ProductKernel& choose(Kernels kernels, const Arrangement& arranged, bool is_weight_gradient) {
  return *std::ranges::min_element(kernels, {}, [&](const ProductKernel& kernel) {
    const bool is_alone = 2 * kernel.shared_bytes() > card_of(kThisDevice).shared_bytes_per_block;
    const auto cost = is_weight_gradient ? weight_gradient_cost : correlation_cost;
    return cost(kernel, arranged) * kernel.rows * kernel.columns / (is_alone ? 0.7 : 1);
  });
}

const uint4* chunks_of(const Tensor& tensor) {
  return reinterpret_cast<const uint4*>(tensor.raw_data());
}

void* address_of(const Tensor& tensor) { return tensor ? tensor.raw_data() : nullptr; }

const uint4* packed(const ImagePacking& packing, const Tensor& tensor, Workspace& workspace,
                    const Context* context) {
  if (is_packed_already(packing, tensor)) return chunks_of(tensor);
  auto* chunks = workspace.take<uint4>(packing.chunks());
  if (context != nullptr) pack_images(packing, tensor, chunks, *context);
  return chunks;
}

template <class Pass>
bool has_vectors(const Pass& call, int64_t channels) {
  return channels % chunk_values(call.problem.precision) == 0 && operands_are_aligned(call);
}

/// Whether DataGradientProduct can serve the call.
bool reads_plain_filters(const ConvDataGradient& call, Fold fold) {
  const ConvProblem& p = call.problem;
  return fold == Fold::None && p.out_channels % chunk_values(p.precision) == 0 &&
         has_vectors(call, p.in_channels);
}

Epilogue plain_epilogue(const Correlation& p, const Output& out, bool has_vectors) {
  return {.out = out.tensor.raw_data(),
          .view = SmallView(p.out),
          .pixel_extents = {p.rows.output, p.columns.output},
          .pixels = static_cast<int>(p.pixels()),
          .channels = static_cast<int>(p.out_channels),
          .is_dense = p.pixels() * p.out_channels == out.tensor.size(),
          .has_vectors = has_vectors,
          .residual = out.accumulate ? out.tensor.raw_data() : nullptr};
}

int64_t slices_of(const ProductKernel& kernel, const Correlation& p) {
  return ceil_div(p.pixels(), kernel.rows);
}

int64_t bytes_of(const Epilogue& e, const ProductKernel& kernel, Precision precision) {
  const auto count = [](auto... pointers) { return ((pointers != nullptr ? 1 : 0) + ...); };
  const int64_t values = int64_t{e.pixels} * count(e.out, e.residual, e.norm_x, e.norm_y);
  const int64_t sums = ceil_div(e.pixels, kernel.rows) * count(e.moments, e.gradient_sums);
  const int64_t constants = count(e.bias) + 4 * count(e.norm.mean);
  return e.channels * (values * size_of(storage_type(precision)) + 16 * sums + 4 * constants);
}

/// Through ForwardProduct.
void correlate(const ProductKernel& kernel, const Arrangement& arranged, const uint4* input,
               const Tensor& weights, const Epilogue& epilogue, Workspace& workspace,
               const Context* context) {
  const FilterLayout& layout = arranged.layout;
  const int64_t partial_floats =
      layout.fold == Fold::IntoOutputs ? int64_t{arranged.pixels()} * layout.filters : 0;
  auto* partial = workspace.take<float>(partial_floats);
  if (context == nullptr) return;

  const int depth = arranged.depth_chunks();
  const Tensor filters = depth > 0 ? packed_filters(layout, weights, *context) : Tensor();
  const int64_t finishing = bytes_of(epilogue, kernel, layout.precision);
  kernel.forward({{arranged.pixels(),
                   layout.filters,
                   depth,
                   arranged.patches(input),
                   {filters ? chunks_of(filters) : input, layout.filters, depth},
                   epilogue},
                  partial_floats > 0 ? partial : nullptr},
                 layout.precision, 1,
                 context->moving(arranged.input_bytes(), filters,
                                 partial_floats > 0 ? 4 * partial_floats : finishing));
  if (partial_floats > 0)
    shift_and_add(
        arranged.p, layout, partial, epilogue,
        context->moving(4 * arranged.p.columns.taps * arranged.p.out_channels * arranged.pixels(),
                        finishing));
}

/// Through DataGradientProduct. `filters` are the forward pass's.
void correlate_transposed(const ProductKernel& kernel, const Arrangement& arranged, const uint4* dy,
                          const Tensor& filters, const Epilogue& epilogue, const Context& context) {
  const Correlation& p = arranged.p;
  const int64_t values = chunk_values(arranged.layout.precision);
  const int64_t* strides = p.weight.strides;
  const TransposedFilters transposed{
      chunks_of(filters),
      SmallView({p.weight.offset / values,
                 {0, strides[1] / values, strides[2] / values, strides[3] / values}}),
      {p.columns.taps, p.in_channels},
      static_cast<int>(p.rows.taps),
      static_cast<int>(p.out_channels / values)};
  kernel.data_gradient({{arranged.pixels(), arranged.layout.filters, arranged.depth_chunks(),
                         arranged.patches(dy), transposed, epilogue}},
                       arranged.layout.precision, 1,
                       context.moving(arranged.input_bytes(), arranged.layout.bytes(),
                                      bytes_of(epilogue, kernel, arranged.layout.precision)));
}

/// Indices are 32-bit, with room for padded and folded channels, and to step past an edge.
bool is_small_enough(const ConvProblem& p) {
  const int64_t input_rows = p.rows.input + p.rows.padding;
  const int64_t x = input_rows * p.columns.input * (p.in_channels + 8);
  const int64_t y = p.rows.output * p.columns.output * (p.out_channels + 8);
  const int64_t folded =
      64 * std::max(input_rows * p.columns.output, p.rows.output * p.columns.input);
  const int64_t weights = (p.out_channels + 8) * p.rows.taps * p.columns.taps * (p.in_channels + 8);
  return std::max(p.batch * std::max({x, y, folded}), weights) < INT32_MAX - 65536;
}

template <class Pass>
Correlation first_correlation(const Pass& call) {
  constexpr bool kIsDataGradient = std::is_same_v<Pass, ConvDataGradient>;
  return (kIsDataGradient ? data_gradient_correlations(call.problem)
                          : forward_correlations(call.problem))
      .front();
}

bool can_fuse(const ConvForward& /*call*/, Fold /*fold*/) { return true; }
bool can_fuse(const ConvDataGradient& call, Fold fold) {
  return call.fusions() == NoFusion || reads_plain_filters(call, fold);
}
bool can_fuse(const ConvWeightGradient& call, Fold fold) {
  return call.fusions() == NoFusion || fold != Fold::IntoOutputs;
}

}  // namespace

inline namespace FOVEA_GPU {

template <class Pass>
bool TensorCorePasses::supports(const Pass& call) const {
  const ConvProblem& p = call.problem;
  if (p.precision == Precision::Fp32 || !has_precision(kThisDevice, p.precision) || p.groups != 1 ||
      !is_small_enough(p) || !can_fuse(call, fold_) || !kernels_.front().supports(p))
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
      .name;
}

template bool TensorCorePasses::supports(const ConvForward&) const;
template bool TensorCorePasses::supports(const ConvDataGradient&) const;
template bool TensorCorePasses::supports(const ConvWeightGradient&) const;
template std::string TensorCorePasses::describe(const ConvForward&) const;
template std::string TensorCorePasses::describe(const ConvDataGradient&) const;
template std::string TensorCorePasses::describe(const ConvWeightGradient&) const;

int64_t TensorCorePasses::run(const ConvForward& call, const Context* context) const {
  const Arrangement arranged(first_correlation(call), fold_, call.problem.precision);
  const Correlation& p = arranged.p;
  const ProductKernel& kernel = choose(kernels_, arranged, /*is_weight_gradient=*/false);
  const bool measures = call.statistics.mean && fuses_statistics();
  Workspace workspace(context);
  Epilogue epilogue = plain_epilogue(p, {call.y}, has_vectors(call, p.out_channels));
  epilogue.bias = call.bias.data();
  epilogue.residual = address_of(call.residual);
  epilogue.activation = call.activation;
  if (measures)
    epilogue.moments = workspace.take<SliceMoments>(slices_of(kernel, p) * p.out_channels);

  const uint4* input = packed(arranged.input, call.x, workspace, context);
  correlate(kernel, arranged, input, call.w, epilogue, workspace, context);
  if (measures && context != nullptr)
    merge_moments(epilogue.moments, slices_of(kernel, p), call.statistics, *context);
  return workspace.floats();
}

int64_t TensorCorePasses::run(const ConvDataGradient& call, const Context* context) const {
  if (reads_plain_filters(call, fold_)) return run_on_plain_filters(call, context);
  const Precision precision = call.problem.precision;
  Workspace workspace(context);
  // The classes of a stride share one packed dy, unless each has its own taps to fold into it.
  const uint4* dy = fold_ != Fold::IntoInputs
                        ? packed({precision, call.problem.y()}, call.dy, workspace, context)
                        : chunks_of(call.dy);
  for (const Correlation& phase : data_gradient_correlations(call.problem)) {
    const Arrangement arranged(phase, fold_, precision);
    if (arranged.layout.fold == Fold::IntoInputs)
      dy = packed(arranged.input, call.dy, workspace, context);
    correlate(choose(kernels_, arranged, /*is_weight_gradient=*/false), arranged, dy, call.w,
              plain_epilogue(phase, call.dx, has_vectors(call, phase.out_channels)), workspace,
              context);
  }
  return workspace.floats();
}

int64_t TensorCorePasses::run_on_plain_filters(const ConvDataGradient& call,
                                               const Context* context) const {
  const ConvProblem& problem = call.problem;
  const BatchNormSums& norm = call.norm;
  const std::vector<Correlation> phases = data_gradient_correlations(problem);
  // The first class is the largest.
  const ProductKernel& kernel = choose(kernels_, {phases.front(), Fold::None, problem.precision},
                                       /*is_weight_gradient=*/false);
  const int64_t most_slices = std::ssize(phases) * slices_of(kernel, phases.front());
  Workspace workspace(context);
  auto* sums = workspace.take<GradientSums>(norm.sums ? most_slices * problem.in_channels : 0);
  if (context == nullptr) return workspace.floats();

  const FilterLayout layout(forward_correlations(problem).front(), Fold::None, problem.precision);
  const bool transposes = problem.precision != Precision::Tf32 || kernel.transposes_tf32;
  const Tensor filters = transposes ? packed_filters(layout, call.w, *context) : Tensor();
  int64_t slices = 0;
  for (const Correlation& phase : phases) {
    if (phase.patch_size() == 0 && call.dx.accumulate && !norm.sums)
      continue;  // It would add zeros.
    Epilogue epilogue = plain_epilogue(phase, call.dx, /*has_vectors=*/true);
    if (norm.sums) {
      epilogue.norm = NormView(norm.in);
      epilogue.norm_x = norm.in.x.raw_data();
      epilogue.norm_y = address_of(norm.y);
      epilogue.gradient_sums = sums + slices * problem.in_channels;
      slices += slices_of(kernel, phase);
    }
    const Arrangement arranged(phase, Fold::None, problem.precision);
    if (transposes) {
      correlate_transposed(kernel, arranged, chunks_of(call.dy), filters, epilogue, *context);
    } else {  // It gets a transposed copy of the filters.
      correlate(kernel, arranged, chunks_of(call.dy), call.w, epilogue, workspace, context);
    }
  }
  if (norm.sums) {
    merge_gradients(sums, slices, problem.in_channels,
                    reinterpret_cast<GradientSums*>(norm.sums.data()), *context);
  }
  return workspace.floats();
}

int64_t TensorCorePasses::run(const ConvWeightGradient& call, const Context* context) const {
  const Arrangement arranged(first_correlation(call), fold_, call.problem.precision);
  const FilterLayout& layout = arranged.layout;
  const ProductKernel& kernel = choose(kernels_, arranged, /*is_weight_gradient=*/true);
  ImagePacking upstream{layout.precision, call.problem.y()};
  if (fold_ == Fold::IntoOutputs)
    upstream = {layout.precision, call.problem.y(), arranged.p.columns, /*is_reversed=*/true};

  Workspace workspace(context);
  const uint4* x = packed(arranged.input, call.x, workspace, context);
  const ChunkMatrix dy{packed(upstream, call.dy, workspace, context), arranged.pixels(),
                       static_cast<int>(upstream.chunks_per_pixel())};
  const int depth = slice_pixels(kernel, arranged);
  GradientSlices slices{ceil_div(dy.lines, depth), call.dw.tensor.data(), call.dbias.tensor.data()};
  const int64_t weight_floats = slices.count * layout.filters * layout.elements();
  const int64_t bias_floats = slices.count * call.dbias.tensor.size();
  // A single slice in the weights' own layout is the result, and needs no second launch.
  const bool is_direct = slices.count == 1 && layout.is_plain() && is_aligned(slices.weights) &&
                         !call.dw.accumulate && !call.dbias.accumulate;
  if (!is_direct) slices.weights = workspace.take<float>(weight_floats);
  if (!is_direct && bias_floats > 0) slices.bias = workspace.take<float>(bias_floats);
  if (context == nullptr) return workspace.floats();

  kernel.weight_gradient({layout.filters, layout.elements(), dy, arranged.patches(x), depth,
                          slices.weights, slices.bias},
                         layout.precision, slices.count,
                         context->moving(arranged.input_bytes(), 16 * upstream.chunks(),
                                         4 * (weight_floats + bias_floats)));
  if (!is_direct) add_slices(layout, slices, call, *context);
  return workspace.floats();
}

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
