#include "autograd/ops/op.h"

#include <algorithm>

#include "autograd/graph/recorder.h"
#include "tensor/error.h"

namespace fovea {
namespace {

template <class T>
concept Computed = requires { T::kArity; };

/// It also gives the op its absent inputs, so that the op can index them all.
void check_arity(std::string_view name, op::Arity arity, Variables& inputs) {
  if (inputs.size() > arity.most)
    fail("{}: it takes at most {} inputs, not {}", name, arity.most, inputs.size());
  const bool is_variadic = arity.most == SIZE_MAX;
  inputs.resize(is_variadic ? std::max(inputs.size(), arity.required) : arity.most);
  for (size_t i = 0; i < (is_variadic ? inputs.size() : arity.required); ++i) {
    if (!inputs[i]) fail("{}: its input {} is missing", name, i);
  }
}

/// One of each op that can be loaded from a file.
std::vector<Op> named_ops() {
  using kernels::BinaryKind;
  using kernels::UnaryKind;
  std::vector<Op> ops{op::Activate{Activation::relu()},
                      op::Activate{Activation::leaky_relu(0.01F)},
                      op::Activate{Activation::prelu()},
                      op::Reduce{op::Reduce::Kind::Sum},
                      op::Reduce{op::Reduce::Kind::Mean},
                      op::Reduce{op::Reduce::Kind::Max},
                      op::Identity{},
                      op::Detach{},
                      op::Cast{},
                      op::Reshape{},
                      op::Permute{},
                      op::Slice{},
                      op::Concatenate{},
                      op::PixelShuffle{},
                      op::Matmul{},
                      op::Matmul{.transposes_right = true},
                      op::Conv2d{},
                      op::Pool{op::Pool::Kind::Max},
                      op::Pool{op::Pool::Kind::Average},
                      op::AdaptiveAvgPool{},
                      op::BatchNorm{},
                      op::Dropout{},
                      op::Softmax{},
                      op::Softmax{.logarithm = true},
                      op::CrossEntropy{},
                      op::Where{},
                      op::ArgMax{},
                      op::Gather{},
                      op::Gather{.takes_slices = true},
                      op::PixelUnshuffle{},
                      op::ConvTranspose2d{},
                      op::GroupNorm{},
                      op::GroupNorm{.is_layer_norm = true}};
  const auto add_each = [&]<class Enum>(Enum last, const auto& make) {
    for (int i = 0; i <= static_cast<int>(last); ++i) ops.emplace_back(make(static_cast<Enum>(i)));
  };
  add_each(BinaryKind::Divide, [](BinaryKind kind) { return op::Arithmetic{kind}; });
  add_each(UnaryKind::Softplus, [](UnaryKind kind) { return op::Pointwise{.function = {kind}}; });
  add_each(Curve::Relu6, [](Curve curve) { return op::Activate{Activation::of(curve)}; });
  add_each(Relation::GreaterOrEqual, [](Relation relation) { return op::Compare{relation}; });
  add_each(Interpolation::BilinearAligned, [](Interpolation how) { return op::Interpolate{how}; });
  add_each(Edge::Reflect, [](Edge edge) { return op::Pad{edge}; });
  return ops;
}

}  // namespace

Variable call_op(Op op, Variables inputs) {
  return std::visit(
      [&]<class T>(T& typed) -> Variable {
        if constexpr (Computed<T>) {
          check_arity(typed.name(), T::kArity, inputs);
          Shape shape = typed.shape(inputs);
          Recorder* recorder = Recorder::active();
          if (recorder == nullptr) return typed.run(inputs);
          return recorder->defer(std::move(op), inputs, std::move(shape));
        } else {
          fail("{} cannot be computed from its description", name_of(op));
        }
      },
      op);
}

std::string_view name_of(const Op& op) {
  return std::visit(
      []<class T>(const T& typed) -> std::string_view {
        if constexpr (Computed<T>) return typed.name();
        if constexpr (std::is_same_v<T, op::Custom>) return typed.name;
        if constexpr (std::is_same_v<T, op::Input>) return "input";
        return std::is_same_v<T, op::Leaf> ? "tensor" : "absorbed";
      },
      op);
}

Attributes attributes_of(Op& op) {
  return std::visit(
      []<class T>(T& typed) -> Attributes {
        if constexpr (Computed<T>) return typed.attributes();
        return {};
      },
      op);
}

bool is_same_op(Op one, Op other) {
  const auto is_equal = [](const auto& left, const auto& right) {
    return std::visit([&]<class T>(T* value) { return *value == *std::get<T*>(right.second); },
                      left.second);
  };
  return one.index() == other.index() && name_of(one) == name_of(other) &&
         std::ranges::equal(attributes_of(one), attributes_of(other), is_equal);
}

Activation* epilogue_of(Op& op) {
  return std::visit(
      []<class T>(T& typed) -> Activation* {
        if constexpr (requires { typed.activation; } && !std::is_same_v<T, op::Activate>)
          return &typed.activation;
        return nullptr;
      },
      op);
}

Op op_named(std::string_view name) {
  static const std::vector<Op> ops = named_ops();
  const auto found = std::ranges::find(ops, name, name_of);
  if (found == ops.end()) fail("this Fovea has no op '{}'", name);
  return *found;
}

std::string_view channels_first_hint(const Shape& image, int64_t wanted_channels) {
  if (image.size() != 4 || image[1] != wanted_channels || image[3] == wanted_channels) return "";
  return "; the input looks channels-first, but Fovea takes [batch, height, width, channels], so "
         "use permute(x, {0, 2, 3, 1})";
}

}  // namespace fovea
