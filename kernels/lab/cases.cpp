#include "kernels/lab/cases.h"

#include <fmt/ranges.h>

#include "kernels/lab/any_call.h"
#include "kernels/runtime/all_ops.h"
#include "kernels/runtime/catalogue.h"
#include "kernels/runtime/layer_scope.h"

namespace fovea::kernels {
namespace {

using Parts = std::vector<std::string>;

Parts those_of(std::initializer_list<std::pair<bool, std::string_view>> parts) {
  Parts names;
  for (const auto& [is_there, name] : parts) {
    if (is_there) names.emplace_back(name);
  }
  return names;
}

bool has(const Tensor& tensor) { return static_cast<bool>(tensor); }

// Each of these takes a call's epilogue off it, and names what it took. What is left is what a
// vendor's library does in one call.

Parts strip(auto& /*call*/) { return {}; }

Parts strip(ConvForward& call) {
  const ConvForward was = std::exchange(
      call, {call.problem, {}, call.x, call.w, {}, Tensor::empty(call.problem.y().shape())});
  return those_of({{has(was.input_norm.mean), "input norm"},
                   {was.pool.is_wanted, "pool"},
                   {has(was.bias), "bias"},
                   {has(was.residual), "residual"},
                   {!was.activation.is_identity(), was.activation.name()},
                   {has(was.statistics.mean), "statistics"}});
}

Parts strip(ConvDataGradient& call) {
  const ConvDataGradient was = std::exchange(
      call, {call.problem, Tensor::empty(call.problem.y().shape()), call.w, {call.dx.tensor}});
  return those_of({{was.pool.is_wanted, "pool"},
                   {was.dx.accumulate, "accumulate"},
                   {has(was.norm.sums), "batchnorm's sums"},
                   {has(was.norm.y), "residual"}});
}

Parts strip(ConvWeightGradient& call) {
  const ConvWeightGradient was = std::exchange(
      call, {call.problem, call.x, Tensor::empty(call.problem.y().shape()), {call.dw.tensor}});
  return those_of({{has(was.input_norm.mean), "input norm"},
                   {was.pool.is_wanted, "pool"},
                   {was.dw.accumulate, "accumulate"},
                   {has(was.dbias.tensor), "bias"}});
}

Parts strip(BatchNormInputs& in) {
  const BatchNormInputs was =
      std::exchange(in, {in.epsilon, {}, in.x, in.mean, in.variance, in.weight, in.bias});
  return those_of(
      {{has(was.residual), "residual"}, {!was.activation.is_identity(), was.activation.name()}});
}

Parts strip(BatchNormForward& call) { return strip(call.in); }

Parts strip(BatchNormBackward& call) {
  Parts parts = strip(call.in);
  for (const std::string& part : those_of({{has(call.dresidual.tensor) || has(call.y), "residual"},
                                           {call.dx.accumulate, "accumulate"},
                                           {has(call.sums), "sums given"}}))
    parts.push_back(part);
  call = {call.in,          call.statistics_depend_on_x, call.dy,
          {call.dx.tensor}, {call.dweight.tensor},       {call.dbias.tensor}};
  return parts;
}

Parts strip(MaxPoolForward& call) {
  return those_of({{has(std::exchange(call.winners, {})), "winners"}});
}

/// What tells calls on the same shapes apart, and cannot be taken off.
std::string kind_of(const auto& call) {
  if constexpr (requires { call.function.kind; })
    return fmt::format("function {}", static_cast<int>(call.function.kind));
  if constexpr (requires { call.kind; }) return fmt::format("kind {}", static_cast<int>(call.kind));
  if constexpr (requires { call.a.is_transposed; })
    return fmt::format("a{} b{}", call.a.is_transposed ? "'" : "", call.b.is_transposed ? "'" : "");
  if constexpr (requires { call.is_gradient; }) return call.is_gradient ? "gradient" : "";
  if constexpr (requires { call.problem.taps(); })
    return fmt::format("window {}x{}", call.problem.rows.taps, call.problem.columns.taps);
  return "";
}

using ShapeFields = decltype(Case::fields);

ShapeFields fields_of(const ConvProblem& p) {
  return {{"n", p.batch},
          {"h", p.rows.input},
          {"w", p.columns.input},
          {"c", p.in_channels},
          {"k", p.out_channels},
          {"r", p.rows.taps},
          {"s", p.columns.taps},
          {"stride", p.rows.stride},
          {"stride_w", p.columns.stride},
          {"pad", p.rows.padding},
          {"pad_w", p.columns.padding},
          {"dilation", p.rows.dilation},
          {"dilation_w", p.columns.dilation},
          {"groups", p.groups}};
}

/// Of its first tensor of images.
ShapeFields fields_of(const Operands& operands) {
  for (const auto* tensors : {&operands.inputs, &operands.outputs}) {
    for (const Tensor* one : *tensors) {
      if (*one && one->rank() == 4)
        return {{"n", one->dim(0)}, {"h", one->dim(1)}, {"w", one->dim(2)}, {"c", one->dim(3)}};
    }
  }
  return {};
}

Case::SetUp set_up_of(std::unique_ptr<AnyCall> call, bool keeps_signs) {
  return [outline = Outline(std::move(call), keeps_signs)](Device device) {
    return make_rig(outline, device);
  };
}

/// Without set_up and set_up_plain.
Case describe_case(const char* op, std::string key, const Parts& parts, std::string kind,
                   ShapeFields fields) {
  return {.layer = LayerScope::path(),
          .op = op,
          .shape = std::move(key),
          .epilogue = fmt::to_string(fmt::join(parts, ", ")),
          .kind = std::move(kind),
          .fields = std::move(fields)};
}

Case* find_like(Cases& all, const Case& one) {
  const auto like = std::ranges::find_if(all, [&](const Case& other) {
    return other.op == one.op && other.shape == one.shape && other.epilogue == one.epilogue &&
           other.kind == one.kind;
  });
  return like != all.end() ? &*like : nullptr;
}

template <class Op>
void add_case(Cases& all, const void* erased) {
  constexpr bool kIsConvolution = requires(Op op) { op.problem.groups; };
  Op call = *static_cast<const Op*>(erased);
  Op plain = call;
  Case one = describe_case(Op::kName, key_of(call), strip(plain), kind_of(call),
                           fields_of(call.operands()));
  if constexpr (kIsConvolution) one.fields = fields_of(call.problem);
  if (find_like(all, one) == nullptr) {
    one.set_up = set_up_of(std::make_unique<CallOf<Op>>(call), !kIsConvolution);
    one.set_up_plain = set_up_of(std::make_unique<CallOf<Op>>(plain), !kIsConvolution);
  }
  merge(all, one);
}

template <class... Ops>
struct CaseAdders {
  std::map<std::string_view, void (*)(Cases&, const void*)> by_op{{Ops::kName, add_case<Ops>}...};
};

}  // namespace

Cases conv_cases(const std::string& layer, const ConvProblem& problem,
                 const std::vector<std::string>& epilogue) {
  const auto if_wanted = [&](const char* part, const Shape& shape) {
    return std::ranges::count(epilogue, part) > 0 ? Tensor::empty(shape) : Tensor();
  };
  const bool accumulates = has(if_wanted("accumulate", {1}));
  const Shape channels{problem.out_channels};
  const Tensor x = Tensor::empty(problem.x().shape());
  const Tensor w = Tensor::empty(problem.w().shape());
  const Tensor y = Tensor::empty(problem.y().shape());
  const Tensor bias = if_wanted("bias", channels);
  const ConvForward forward{
      problem,
      if_wanted("relu", {1}) ? Activation::relu() : Activation(),
      x,
      w,
      bias,
      y,
      if_wanted("residual", y.shape()),
      {0, {}, if_wanted("statistics", channels), if_wanted("statistics", channels)}};
  const ConvDataGradient data_gradient{problem, y, w, {x, accumulates}};
  const ConvWeightGradient weight_gradient{problem, x, y, {w, accumulates}, {bias, accumulates}};
  const LayerScope scope(layer);
  Cases all;
  add_case<ConvForward>(all, &forward);
  add_case<ConvDataGradient>(all, &data_gradient);
  add_case<ConvWeightGradient>(all, &weight_gradient);
  return all;
}

Cases record_cases(const std::function<void()>& work, std::string_view ops) {
  static const AllOps<CaseAdders> adders;
  Cases all;
  bool is_inside = false;  // What an op runs for itself is part of its own time.
  call_hook() = [&](std::string_view op, const void* call, const std::function<void()>& launch) {
    if (std::exchange(is_inside, true)) return launch();
    if (adders.by_op.contains(op) && (ops == "all" || op_matches(op, ops)))
      adders.by_op.at(op)(all, call);
    launch();
    is_inside = false;
  };
  const std::shared_ptr<void> unhook(nullptr, [](void*) { call_hook() = nullptr; });
  work();
  return all;
}

void merge(Cases& all, const Case& one) {
  if (Case* like = find_like(all, one)) {
    like->count += one.count;
  } else {
    all.push_back(one);
  }
}

}  // namespace fovea::kernels
