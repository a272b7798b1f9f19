// Turns a product kernel into table rows for convolution's three passes. A Rung provides
//   kName, kRung, kTileSize, a Shared struct, and template <class Gemm> multiply(gemm).
#pragma once

#include <algorithm>

#include "kernels/conv/cuda/implicit_gemm.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

template <class Rung, class Gemm>
__global__ void __launch_bounds__(kBlockThreads) gemm_kernel(Gemm gemm) {
  Rung::multiply(gemm);
}

/// Adds the weight gradient's slices in order, so that its bits never depend on timing.
template <class Rung>
__global__ void add_slices_kernel(const float* slices, int64_t slice_count, int64_t size,
                                  OutputView<float> dw) {
  const int64_t item = thread_item();
  if (item >= size) return;
  float sum = 0;
  for (int64_t slice = 0; slice < slice_count; ++slice) sum += slices[slice * size + item];
  dw.store(item, sum);
}

template <class Rung>
class GemmRows {
 public:
  GemmRows() {
    add_row<ConvForward>(forward);
    add_row<ConvDataGradient>(data_gradient);
    add_row<ConvWeightGradient>(weight_gradient, slice_floats);
  }

 private:
  template <class Pass>
  static void add_row(void (*launcher)(const Pass&, const Context&),
                      int64_t (*workspace)(const Pass&) = nullptr) {
    table<Pass>().push_back(
        {Rung::kName, kThisDevice, Rung::kRung, supports<Pass>, workspace, launcher});
  }

  /// Indices are 32-bit, with room to step a tile past an edge.
  template <class Pass>
  static bool supports(const Pass& call) {
    const ConvProblem& p = call.problem;
    return p.groups == 1 &&
           std::max({p.x().size(), p.y().size(), p.w().size()}) < INT32_MAX - 65536;
  }

  static int64_t tiles(int64_t rows, int64_t columns) {
    return ceil_div(rows, Rung::kTileSize) * ceil_div(columns, Rung::kTileSize);
  }

  template <class Gemm>
  static void multiply(const Gemm& gemm, int64_t slices, const Context& context) {
    const Geometry geometry{
        dim3(blocks_for(tiles(gemm.rows, gemm.columns), 1), blocks_for(slices, 1)),
        dim3(kTileThreads, kTileThreads), sizeof(typename Rung::Shared)};
    launch(gemm_kernel<Rung, Gemm>, geometry, context, gemm);
  }

  static CorrelationGemm as_gemm(const Correlation& p, const Tensor& in, const Tensor& weight,
                                 const Output& out) {
    return {static_cast<int>(p.pixels()),
            static_cast<int>(p.out_channels),
            static_cast<int>(p.patch_size()),
            Patches(p, in.data()),
            weight.data(),
            SmallView(p.weight),
            OutputView<float>(out),
            SmallView(p.out)};
  }

  static int64_t bytes_of(const Correlation& p, const Output& out) {
    const int64_t for_each_filter = p.patch_size() + (out.accumulate ? 2 : 1) * p.pixels();
    return 4 * (p.inputs_read() + p.out_channels * for_each_filter);
  }

  static void forward(const ConvForward& call, const Context& context) {
    const Correlation p = forward_correlations(call.problem).front();
    CorrelationGemm gemm = as_gemm(p, call.x, call.w, {call.y});
    gemm.bias = call.bias.data();
    gemm.residual = call.residual.data();
    gemm.activation = call.activation;
    multiply(gemm, 1, context.moving(bytes_of(p, {call.y}), call.bias, call.residual));
  }

  static void data_gradient(const ConvDataGradient& call, const Context& context) {
    for (const Correlation& phase : data_gradient_correlations(call.problem)) {
      multiply(as_gemm(phase, call.dy, call.w, call.dx), 1,
               context.moving(bytes_of(phase, call.dx)));
    }
  }

  /// Enough slices to fill a large GPU with blocks, but none too short to be worth one.
  static int64_t slice_depth(const Correlation& p) {
    constexpr int64_t kWantedBlocks = 1024;
    constexpr int64_t kShortestSlice = 128;
    const int64_t slices = ceil_div(kWantedBlocks, tiles(p.out_channels, p.patch_size()));
    return round_up(std::max(kShortestSlice, ceil_div(p.pixels(), slices)), kTileDepth);
  }

  static int64_t slice_floats(const ConvWeightGradient& call) {
    const Correlation p = forward_correlations(call.problem).front();
    return ceil_div(p.pixels(), slice_depth(p)) * call.problem.w().size();
  }

  static void weight_gradient(const ConvWeightGradient& call, const Context& context) {
    const Correlation p = forward_correlations(call.problem).front();
    const WeightGradientGemm gemm{static_cast<int>(p.out_channels),
                                  static_cast<int>(p.patch_size()),
                                  static_cast<int>(p.pixels()),
                                  static_cast<int>(slice_depth(p)),
                                  Patches(p, call.x.data()),
                                  call.dy.data(),
                                  SmallView(p.out),
                                  context.workspace};
    const int64_t slices = ceil_div(gemm.depth, gemm.slice_depth);
    const int64_t size = call.problem.w().size();
    multiply(gemm, slices, context.moving(4 * p.inputs_read(), call.dy, 4 * slices * size));
    launch(add_slices_kernel<Rung>, thread_each(size), context.moving(4 * slices * size, call.dw),
           context.workspace, slices, size, OutputView<float>(call.dw));
  }
};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
