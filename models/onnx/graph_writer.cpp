#include "models/onnx/graph_writer.h"

#include <climits>
#include <protozero/pbf_writer.hpp>

#include "models/onnx/fields.h"
#include "tensor/error.h"

namespace fovea::onnx {
namespace {

using protozero::pbf_writer;

void write_attribute(pbf_writer attribute, const std::string& name,
                     const Attributes::mapped_type& value) {
  attribute.add_string(AttributeFields::kName, name);
  if (const auto* number = std::get_if<float>(&value)) {
    attribute.add_float(AttributeFields::kFloat, *number);
    attribute.add_enum(AttributeFields::kType, AttributeFields::kIsFloat);
  } else if (const auto* integer = std::get_if<int64_t>(&value)) {
    attribute.add_int64(AttributeFields::kInteger, *integer);
    attribute.add_enum(AttributeFields::kType, AttributeFields::kIsInteger);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    attribute.add_string(AttributeFields::kText, *text);
    attribute.add_enum(AttributeFields::kType, AttributeFields::kIsText);
  } else {
    for (const int64_t one : std::get<Integers>(value))
      attribute.add_int64(AttributeFields::kIntegers, one);
    attribute.add_enum(AttributeFields::kType, AttributeFields::kIsIntegers);
  }
}

void write_value_info(pbf_writer info, const std::string& name,
                      const std::vector<Dimension>& shape) {
  info.add_string(ValueInfo::kName, name);
  pbf_writer type(info, ValueInfo::kType);
  pbf_writer tensor(type, ValueInfo::kTensor);
  tensor.add_int32(ValueInfo::kElement, TensorFields::kIsFloat);
  // As a finished message, because protozero would leave out the empty shape of a single value.
  std::string axes;
  pbf_writer list(axes);
  for (const Dimension& size : shape) {
    pbf_writer axis(list, ValueInfo::kAxis);
    if (const auto* fixed = std::get_if<int64_t>(&size)) {
      axis.add_int64(ValueInfo::kSize, *fixed);
    } else {
      axis.add_string(ValueInfo::kFreeSize, std::get<std::string>(size));
    }
  }
  tensor.add_message(ValueInfo::kShape, axes);
}

}  // namespace

std::string GraphWriter::unused_name(const std::string& name) {
  return fmt::format("{}_{}", name, values_++);
}

std::string GraphWriter::add_constant(const std::string& name, const Tensor& value) {
  const bool is_float = is_floating(value.dtype());
  const Tensor host = value.to(Device::Cpu).to(is_float ? DType::F32 : DType::I64);
  if (graph_.size() + host.bytes() > INT_MAX)
    fail("the weights are over 2 GiB, which one ONNX file cannot hold");
  std::string own_name = unused_name(name);
  pbf_writer graph(graph_);
  pbf_writer tensor(graph, GraphFields::kInitializer);
  for (const int64_t size : host.shape()) tensor.add_int64(TensorFields::kSizes, size);
  tensor.add_int32(TensorFields::kType,
                   is_float ? TensorFields::kIsFloat : TensorFields::kIsInteger);
  tensor.add_string(TensorFields::kName, own_name);
  tensor.add_bytes(TensorFields::kBytes, reinterpret_cast<const char*>(host.raw_data()),
                   host.bytes());
  return own_name;
}

std::string GraphWriter::add_node(const std::string& name, const std::string& type,
                                  const std::vector<std::string>& inputs,
                                  const Attributes& attributes) {
  std::string output = unused_name(name.empty() ? type : name + "/" + type);
  write_node(output, type, inputs, attributes);
  return output;
}

void GraphWriter::write_node(const std::string& output, const std::string& type,
                             const std::vector<std::string>& inputs, const Attributes& attributes) {
  pbf_writer graph(graph_);
  pbf_writer node(graph, GraphFields::kNode);
  for (const std::string& input : inputs) node.add_string(NodeFields::kInput, input);
  node.add_string(NodeFields::kOutput, output);
  node.add_string(NodeFields::kName, output);
  node.add_string(NodeFields::kType, type);
  for (const auto& [name, value] : attributes)
    write_attribute({node, NodeFields::kAttribute}, name, value);
}

void GraphWriter::add_input(const std::string& name, const std::vector<Dimension>& shape) {
  pbf_writer graph(graph_);
  write_value_info({graph, GraphFields::kInput}, name, shape);
}

void GraphWriter::add_output(const std::string& name, const std::string& value,
                             const std::vector<Dimension>& shape) {
  write_node(name, "Identity", {value}, {});
  pbf_writer graph(graph_);
  write_value_info({graph, GraphFields::kOutput}, name, shape);
}

std::string GraphWriter::to_model(const std::map<std::string, std::string>& metadata) const {
  constexpr int kOpset = 17;
  constexpr int kItsIrVersion = 8;
  std::string graph_name;
  pbf_writer(graph_name).add_string(GraphFields::kName, "network");

  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(ModelFields::kIrVersion, kItsIrVersion);
  model.add_string(ModelFields::kProducer, "Fovea");
  model.add_bytes_vectored(ModelFields::kGraph, graph_name, graph_);
  pbf_writer(model, ModelFields::kOpset).add_int64(ModelFields::kOpsetVersion, kOpset);
  for (const auto& [key, value] : metadata) {
    pbf_writer entry(model, ModelFields::kMetadata);
    entry.add_string(ModelFields::kKey, key);
    entry.add_string(ModelFields::kValue, value);
  }
  return bytes;
}

}  // namespace fovea::onnx
