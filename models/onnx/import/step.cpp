#include "models/onnx/import/step.h"

#include "tensor/error.h"

namespace fovea::onnx {

Folding::Folding() : outer_(std::exchange(DeferredWork::current, nullptr)) {}
Folding::~Folding() { DeferredWork::current = outer_; }

void check_constant_size(const Shape& shape) {
  constexpr int64_t kMostValues = int64_t{1} << 22;
  if (element_count(shape) > kMostValues)
    fail("it makes a constant of {}, which is over the limit of 2^22 values", to_string(shape));
}

Flow integer_list(const Shape& values) {
  const Folding folding;
  Flow list;
  if (!values.empty()) list = Laid(Tensor::from(values, {std::ssize(values)}).to(DType::F64));
  list.is_constant = list.is_integer = true;
  return list;
}

const Variable& Holder::parameter(const std::string& name, const std::function<Tensor()>& make) {
  if (!tensors_.contains(name)) {
    const Folding folding;
    const Tensor value = make();
    tensors_.emplace(
        name, add_parameter(name, value,
                            value.rank() == 4 ? std::vector{0, 3, 1, 2} : std::vector<int>()));
  }
  return tensors_.at(name);
}

const Variable& Holder::buffer(const std::string& name, const std::function<Tensor()>& make) {
  if (!tensors_.contains(name)) {
    const Folding folding;
    tensors_.emplace(name, add_buffer(name, make()));
  }
  return tensors_.at(name);
}

void Holder::tie(const std::string& name, const Variable& other) {
  Variable& mine = tensors_.at(name);
  if (mine.id() != other.id() && mine.shape() == other.shape()) mine = other;
}

const Flow& Step::operator[](size_t input) const {
  if (!has(input)) fail("its input {} is missing or has no values", input);
  return inputs[input];
}

std::vector<double> Step::numbers(size_t input) const {
  if (!has(input)) return {};
  if (!inputs[input].is_constant)
    fail("its input {} depends on the image, and Fovea needs a constant", input);
  const Folding folding;
  return inputs[input].tensor.value().to_vector<double>();
}

Shape Step::integers(size_t input) const {
  Shape values;
  for (const double value : numbers(input)) values.push_back(whole(value));
  return values;
}

Shape Step::integers(const std::string& attribute, size_t input) const {
  return node.integers(attribute, integers(input));
}

std::optional<float> Step::scalar(size_t input) const {
  if (is_folded || !has(input) || !inputs[input].is_constant ||
      element_count(inputs[input].shape()) != 1)
    return std::nullopt;
  return static_cast<float>(numbers(input).front());
}

Variable Step::operand(size_t input, const Places& places) const {
  const Flow& value = (*this)[input];
  if (is_folded || !value.is_constant) return value.with_rank(places.size()).as(places);
  const Folding folding;
  return value.with_rank(places.size()).as(places).value().to(DType::F32).clone();
}

Variable Step::in_module(const Variable& x, const std::function<Variable(Holder&)>& layer) const {
  if (is_folded) fail("Fovea cannot apply it to constants: export with constant folding");
  Holder& module = holder();
  return module.in_scope({x}, [&] { return Variables{layer(module)}; }).front();
}

Variable Step::weight(Holder& holder, const std::string& name, size_t input,
                      const std::function<Variable(const Laid&)>& arrange) const {
  if (!has(input)) return {};
  if (!inputs[input].is_constant) return arrange(inputs[input]);
  const Variable& own =
      holder.parameter(name, [&] { return arrange(inputs[input]).value().to(DType::F32).clone(); });
  // Vectors are often equal by chance, so only the filters or the matrix show that a layer is used
  // twice.
  if (has(1) && inputs[1].rank() >= 2 &&
      (node.type.starts_with("Conv") || node.type == "Gemm" || node.type == "MatMul") &&
      !inputs[0].flattened && node.number("alpha", 1) == 1) {
    const std::string key = fmt::format("{} {} {} {}", node.type, node.integer("transB", 0),
                                        node.input(1), node.input(input));
    holder.tie(name, shared_weights.try_emplace(key, own).first->second);
  }
  return own;
}

}  // namespace fovea::onnx
