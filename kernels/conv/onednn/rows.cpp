// oneDNN as the CPU's baseline. It is a module that only the kernel lab loads, so no training run
// can depend on it. It gets its best on NHWC tensors: its own choice of kernel and of the weights'
// layout, and the reordering of the weights is not timed.

#include <array>
#include <dnnl.hpp>
#include <map>

#include "kernels/conv/conv.h"
#include "kernels/runtime/parallel.h"
#include "tensor/error.h"

// From the OpenMP library that oneDNN links, whose header comes only with some compilers.
extern "C" void omp_set_num_threads(int count);

namespace fovea::kernels {
namespace {

using Layout = dnnl::memory::format_tag;
using Description = dnnl::memory::desc;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

/// oneDNN lists axes as NCHW whatever their order in memory.
Description images(const Nhwc& sizes) {
  return {{sizes.batch, sizes.channels, sizes.height, sizes.width},
          dnnl::memory::data_type::f32,
          Layout::nhwc};
}

Description filters(const ConvProblem& p, bool is_ours) {
  dnnl::memory::dims sizes{p.group_outputs(), p.group_inputs(), p.rows.taps, p.columns.taps};
  if (p.groups > 1) sizes.insert(sizes.begin(), p.groups);
  const Layout ours = p.groups > 1 ? Layout::gohwi : Layout::ohwi;
  return {sizes, dnnl::memory::data_type::f32, is_ours ? ours : Layout::any};
}

/// The forward pass comes with its kind of propagation, and the gradients with the forward pass.
template <class Pass>
typename Pass::primitive_desc describe(const ConvProblem& p) {
  const dnnl::memory::dims padding{p.rows.padding, p.columns.padding};
  const auto build = [&](const auto& make, auto... first) {
    return make(first..., dnnl::algorithm::convolution_direct, images(p.x()), filters(p, false),
                images(p.y()), dnnl::memory::dims{p.rows.stride, p.columns.stride},
                dnnl::memory::dims{p.rows.dilation - 1, p.columns.dilation - 1}, padding, padding);
  };
  const auto with = [](const auto&... last) {
#if DNNL_VERSION_MAJOR >= 3
    return [=](const auto&... all) {
      return typename Pass::primitive_desc(engine(), all..., last...);
    };
#else
    return [=](const auto&... all) {
      return typename Pass::primitive_desc(typename Pass::desc(all...), engine(), last...);
    };
#endif
  };
  if constexpr (std::is_same_v<Pass, dnnl::convolution_forward>) {
    return build(with(), dnnl::prop_kind::forward_training);
  } else {
    return build(with(describe<dnnl::convolution_forward>(p)));
  }
}

struct Plan {
  dnnl::primitive primitive;
  dnnl::memory weights;  ///< Or their gradient, in oneDNN's layout.
  std::string name;
};

template <class Pass>
Plan& plan_for(const ConvProblem& p) {
  static auto& plans = *new std::map<std::string, Plan>;
  const auto [found, is_new] = plans.try_emplace(p.key());
  if (!is_new) return found->second;
  omp_set_num_threads(thread_count());
  const auto description = describe<Pass>(p);
  constexpr bool kIsGradient = std::is_same_v<Pass, dnnl::convolution_backward_weights>;
  const Description layout =
      description.query_md(kIsGradient ? dnnl::query::diff_weights_md : dnnl::query::weights_md);
  return found->second = {Pass(description), {layout, engine()}, description.impl_info_str()};
}

/// `names` are oneDNN's for x, w and y.
void execute(Plan& plan, const ConvProblem& p, std::array<int, 3> names,
             const std::array<Tensor, 3>& tensors, const Context& context) {
  static dnnl::stream stream(engine());
  dnnl::memory ours(filters(p, true), engine(), tensors[1].data());
  const bool writes_weights = names[1] == DNNL_ARG_DIFF_WEIGHTS;
  if (!context.library_call_only && !writes_weights)
    dnnl::reorder(ours, plan.weights).execute(stream, ours, plan.weights);
  plan.primitive.execute(stream, {{names[0], {images(p.x()), engine(), tensors[0].data()}},
                                  {names[1], plan.weights},
                                  {names[2], {images(p.y()), engine(), tensors[2].data()}}});
  if (!context.library_call_only && writes_weights)
    dnnl::reorder(plan.weights, ours).execute(stream, plan.weights, ours);
  stream.wait();
}

template <class Op, class Pass>
Variant<Op> variant(bool (*supports)(const Op&), void (*launch)(const Op&, const Context&)) {
  return {.name = "onednn",
          .rung = 0,
          .supports = supports,
          .launch = launch,
          .is_deterministic = false,
          .is_vendor = true,
          .describe = [](const Op& call) {
            return fmt::format("oneDNN {}.{}, {}, unfused", dnnl::version()->major,
                               dnnl::version()->minor, plan_for<Pass>(call.problem).name);
          }};
}

const Row<ConvForward> forward_row(variant<ConvForward, dnnl::convolution_forward>(
    [](const ConvForward& call) {
      return !call.bias && !call.residual && call.activation.is_identity();
    },
    [](const ConvForward& call, const Context& context) {
      execute(plan_for<dnnl::convolution_forward>(call.problem), call.problem,
              {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST}, {call.x, call.w, call.y}, context);
    }));

const Row<ConvDataGradient> data_gradient_row(
    variant<ConvDataGradient, dnnl::convolution_backward_data>(
        [](const ConvDataGradient& call) { return !call.dx.accumulate; },
        [](const ConvDataGradient& call, const Context& context) {
          execute(plan_for<dnnl::convolution_backward_data>(call.problem), call.problem,
                  {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST},
                  {call.dx.tensor, call.w, call.dy}, context);
        }));

const Row<ConvWeightGradient> weight_gradient_row(
    variant<ConvWeightGradient, dnnl::convolution_backward_weights>(
        [](const ConvWeightGradient& call) { return !call.dw.accumulate; },
        [](const ConvWeightGradient& call, const Context& context) {
          execute(plan_for<dnnl::convolution_backward_weights>(call.problem), call.problem,
                  {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST},
                  {call.x, call.dw.tensor, call.dy}, context);
        }));

}  // namespace
}  // namespace fovea::kernels
