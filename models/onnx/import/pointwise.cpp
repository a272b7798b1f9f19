// The nodes that work value by value, and those that reduce axes.
#include <algorithm>
#include <cmath>

#include "models/onnx/fields.h"
#include "models/onnx/import/step.h"
#include "tensor/error.h"

namespace fovea::onnx {
namespace {

using Importer = Importers::mapped_type;

Importer each_value(const std::function<Variable(const Variable&, const FileNode&)>& function) {
  return [=](const Step& step) -> Flows {
    return {Laid(function(step[0].tensor, step.node), step[0].places)};
  };
}

Importer each_value(Variable (*function)(const Variable&)) {
  return each_value([=](const Variable& x, const FileNode&) { return function(x); });
}

float attribute(const FileNode& node, const char* key, double otherwise) {
  return static_cast<float>(node.number(key, otherwise));
}

Variable hard_sigmoid(const Variable& x, const FileNode& node) {
  const float slope = attribute(node, "alpha", 0.2);
  const float shift = attribute(node, "beta", 0.5);
  if (std::abs(6 * slope - 1) < 2e-6F && shift == 0.5F) return hardsigmoid(x);
  return clamp(affine(x, slope, shift), 0, 1);
}

Variable either_gelu(const Variable& x, const FileNode& node) {
  if (node.text("approximate", "none") == "none") return gelu(x);
  return x * sigmoid(x * affine(square(x), 0.07135482F,
                                1.5957691F));  // (1 + tanh(u)) / 2 is sigmoid(2u).
}

Variable swish(const Variable& x, const FileNode& node) {
  const float slope = attribute(node, "alpha", 1);
  return slope == 1 ? silu(x) : x * sigmoid(x * slope);
}

Variable elu(const Variable& x, const FileNode& node) {
  return where(compare(x, Relation::Greater, 0), x,
               (exp(clamp(x, -INFINITY, 0)) - 1) * attribute(node, "alpha", 1));
}

Flows import_clip(const Step& step) {
  const auto bound = [&](size_t input, float otherwise) {
    return step.has(input) ? static_cast<float>(step.numbers(input).front()) : otherwise;
  };
  const float low = bound(1, -INFINITY);
  const float high = bound(2, INFINITY);
  const Variable& x = step[0].tensor;
  return {Laid(low == 0 && high == 6 ? relu6(x) : clamp(x, low, high), step[0].places)};
}

/// The inputs broadcast. All take the places of the largest that is no constant.
Places common_places(const Step& step) {
  size_t rank = 0;
  size_t lead = 0;
  const auto claim = [&](size_t i) {
    return std::tuple(!step[i].is_constant, step[i].rank(), element_count(step[i].shape()));
  };
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    rank = std::max(rank, step[i].rank());
    if (claim(i) > claim(lead)) lead = i;
  }
  return step[lead].rank() == rank ? step[lead].places : in_order(rank);
}

/// An initializer with several values learns, as a layer scale or a bias does. Before the first
/// layer it is more likely to standardise the pixels, and stays as it is.
Flows combined(const Step& step,
               const std::function<Variable(const Variable&, const Variable&)>& combine) {
  const Places places = common_places(step);
  for (const size_t side : {0, 1}) {
    const Flow& other = step[1 - side];
    if (!step[side].is_weight || element_count(step[side].shape()) == 1 || !other.follows_weights)
      continue;
    const Variable x = step.operand(1 - side, places);
    const Variable y = step.in_module(x, [&](Holder& layer) {
      const Variable weight = step.weight(layer, "weight", side, [&](const Laid& stored) {
        const Variable laid = stored.with_rank(places.size()).as(places);
        return laid.dim(-1) == element_count(laid.shape()) ? reshape(laid, {-1}) : laid;
      });
      return side == 0 ? combine(weight, x) : combine(x, weight);
    });
    return {Laid(y, places)};
  }
  return {Laid(combine(step.operand(0, places), step.operand(1, places)), places)};
}

/// `combine` also takes a number on either side, which makes it one pointwise op.
template <class Combine>
Importer arithmetic(Combine combine) {
  return [=](const Step& step) -> Flows {
    if (step.inputs.size() != 2) fail("it needs two inputs");
    const Places places = common_places(step);
    if (const std::optional<float> number = step.scalar(1))
      return {Laid(combine(step.operand(0, places), *number), places)};
    if (const std::optional<float> number = step.scalar(0))
      return {Laid(combine(*number, step.operand(1, places)), places)};
    return combined(step, combine);
  };
}

/// For Sum, Min and Max, which take any number of inputs.
Importer folded_over(const std::function<Variable(const Variable&, const Variable&)>& combine) {
  return [=](const Step& step) -> Flows {
    const Places places = common_places(step);
    Variable result = step.operand(0, places);
    for (size_t i = 1; i < step.inputs.size(); ++i)
      result = combine(result, step.operand(i, places));
    return {Laid(result, places)};
  };
}

Importer comparison(Relation relation) {
  return folded_over([=](const Variable& a, const Variable& b) { return compare(a, relation, b); });
}

Importer extreme(Relation keeps_first) {
  return folded_over([=](const Variable& a, const Variable& b) {
    return where(compare(a, keeps_first, b), a, b);
  });
}

Flows import_where(const Step& step) {
  const Places places = common_places(step);
  return {Laid(where(step.operand(0, places), step.operand(1, places), step.operand(2, places)),
               places)};
}

Flows import_pow(const Step& step) {
  const std::vector<double> exponents = step.numbers(1);
  if (exponents.size() != 1) fail("Fovea raises to only one power at a time");
  return {Laid(pow(step[0].tensor, static_cast<float>(exponents.front())), step[0].places)};
}

/// For the arithmetic on sizes that Fovea has no op for. `function` gets the second input's one
/// value.
Importer on_constants(double (*function)(double, double)) {
  return [=](const Step& step) -> Flows {
    const std::vector<double> second = step.numbers(1);
    std::vector<double> values = step.numbers(0);
    if (second.size() > 1) fail("Fovea takes only one divisor");
    for (double& value : values) value = function(value, second.empty() ? 0 : second.front());
    return {Laid(Tensor::from(values, step[0].shape()))};
  };
}

/// Truth values are floats too, so most casts do nothing.
Flows import_cast(const Step& step) {
  if (!step.has(0)) return {Flow()};
  const int64_t like =
      step.has(1) && step[1].is_integer ? TensorFields::kIsInteger : TensorFields::kIsFloat;
  const int64_t type = step.node.integer("to", like);
  const bool to_floats = TensorFields::is_floating(type);
  Flow result = step[0];
  if (type == TensorFields::kIsBool) {
    result = Laid(compare(result.tensor, Relation::NotEqual, 0), result.places);
  } else if (!result.is_constant && to_floats == result.is_integer) {
    if (!to_floats) fail("Fovea cannot round computed values to integers");
    result.tensor = cast(result.tensor, DType::F32);
  }
  result.is_integer = !to_floats && (step.is_folded || type != TensorFields::kIsBool);
  return {result};
}

Flows import_softmax(const Step& step) {
  const auto function = step.node.type == "Softmax" ? softmax : log_softmax;
  const Laid& x = step[0];
  const bool merges_later_axes = step.opset < 13;
  const size_t axis = x.resolve(step.node.integer("axis", merges_later_axes ? 1 : -1));
  if (merges_later_axes && axis + 1 < x.rank()) {
    Shape rows = x.shape();
    rows.resize(axis + 1);
    rows.back() = -1;
    return {Laid(function(x.reshaped(rows).as(in_order(axis + 1)))).reshaped(x.shape())};
  }
  const Places places =
      x.places[axis] + 1 == static_cast<int>(x.rank()) ? x.places : with_last(x.rank(), axis);
  return {Laid(function(x.as(places)), places)};
}

using Reduction = Variable (*)(const Variable&, const std::vector<int>&, bool);

Flows reduced(const Laid& x, Reduction reduction, const Shape& axes, bool keeps_axes) {
  std::set<int> places;
  for (const int64_t axis : axes) places.insert(x.place_of(axis));
  if (axes.empty()) places.insert(x.places.begin(), x.places.end());
  const std::vector<int> removed(places.begin(), places.end());
  return {
      Laid(reduction(x.tensor, removed, keeps_axes), keeps_axes ? x.places : x.without(removed))};
}

Importer reducing(Reduction reduction) {
  return [=](const Step& step) -> Flows {
    const Shape axes = step.integers("axes", 1);
    if (axes.empty() && step.node.integer("noop_with_empty_axes", 0) != 0) return {Laid(step[0])};
    return reduced(step[0], reduction, axes, step.node.integer("keepdims", 1) != 0);
  };
}

Importer global_pooling(Reduction reduction) {
  return [=](const Step& step) {
    return reduced(step[0], reduction, step[0].rank() == 3 ? Shape{2} : Shape{2, 3},
                   /*keeps_axes=*/true);
  };
}

Variable sum_of_squares(const Variable& x, const std::vector<int>& axes, bool keeps_axes) {
  return sum(square(x), axes, keeps_axes);
}

Variable euclidean_norm(const Variable& x, const std::vector<int>& axes, bool keeps_axes) {
  return sqrt(sum_of_squares(x, axes, keeps_axes));
}

/// Of a list of sizes.
Flows import_product(const Step& step) {
  double product = 1;
  for (const double value : step.numbers(0)) product *= value;
  if (step[0].rank() != 1) fail("Fovea multiplies only a list of sizes");
  return {Laid(Tensor::full(Shape(step.node.integer("keepdims", 1) != 0 ? 1 : 0, 1), product,
                            Device::Cpu, DType::F64))};
}

Flows import_argmax(const Step& step) {
  if (step.node.integer("select_last_index", 0) != 0)
    fail("Fovea's argmax gives the first of equal values");
  const bool keep_axis = step.node.integer("keepdims", 1) != 0;
  const int axis = step[0].place_of(step.node.integer("axis", 0));
  Flow positions = Laid(argmax(step[0].tensor, axis, keep_axis),
                        keep_axis ? step[0].places : step[0].without({axis}));
  positions.is_integer = true;
  return {positions};
}

}  // namespace

Importers pointwise_importers() {
  using X = const Variable&;
  return {{"Relu", each_value(relu)},
          {"LeakyRelu", each_value([](X x, const FileNode& node) {
             return leaky_relu(x, attribute(node, "alpha", 0.01));
           })},
          {"Elu", each_value(elu)},
          {"Sigmoid", each_value(sigmoid)},
          {"HardSigmoid", each_value(hard_sigmoid)},
          {"HardSwish", each_value(hardswish)},
          {"Swish", each_value(swish)},
          {"Gelu", each_value(either_gelu)},
          {"Mish", each_value(mish)},
          {"Tanh", each_value(fovea::tanh)},
          {"Softplus", each_value(softplus)},
          {"Exp", each_value(fovea::exp)},
          {"Log", each_value(fovea::log)},
          {"Sqrt", each_value(fovea::sqrt)},
          {"Abs", each_value(fovea::abs)},
          {"Neg", each_value([](X x) { return -x; })},
          {"Reciprocal", each_value([](X x) { return pow(x, -1); })},
          {"Not", each_value([](X x) { return 1 - x; })},
          {"Clip", import_clip},
          {"Pow", import_pow},
          {"Add", arithmetic(std::plus())},
          {"Sub", arithmetic(std::minus())},
          {"Mul", arithmetic(std::multiplies())},
          {"Div", arithmetic(std::divides())},
          {"Sum", folded_over(std::plus())},
          {"Max", extreme(Relation::GreaterOrEqual)},
          {"Min", extreme(Relation::LessOrEqual)},
          {"And", folded_over(std::multiplies())},
          {"Or", extreme(Relation::GreaterOrEqual)},
          {"Equal", comparison(Relation::Equal)},
          {"Less", comparison(Relation::Less)},
          {"LessOrEqual", comparison(Relation::LessOrEqual)},
          {"Greater", comparison(Relation::Greater)},
          {"GreaterOrEqual", comparison(Relation::GreaterOrEqual)},
          {"Where", import_where},
          {"Cast", import_cast},
          {"CastLike", import_cast},
          {"Floor", on_constants([](double a, double) { return std::floor(a); })},
          {"Ceil", on_constants([](double a, double) { return std::ceil(a); })},
          {"Mod", on_constants([](double a, double b) { return a - b * std::floor(a / b); })},
          {"Softmax", import_softmax},
          {"LogSoftmax", import_softmax},
          {"ReduceMean", reducing(mean)},
          {"ReduceSum", reducing(sum)},
          {"ReduceMax", reducing(fovea::max)},
          {"ReduceMin", reducing(fovea::min)},
          {"ReduceSumSquare", reducing(sum_of_squares)},
          {"ReduceL2", reducing(euclidean_norm)},
          {"ReduceProd", import_product},
          {"GlobalAveragePool", global_pooling(mean)},
          {"GlobalMaxPool", global_pooling(fovea::max)},
          {"ArgMax", import_argmax}};
}

}  // namespace fovea::onnx
