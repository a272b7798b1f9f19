// What the function that imports one kind of node is given. It calls Fovea's ordinary ops.
#pragma once

#include <functional>

#include "models/onnx/import/file.h"
#include "models/onnx/import/layout.h"
#include "nn/module.h"
#include "tensor/memory/deferred.h"

namespace fovea::onnx {

/// A value in the file's graph.
struct Flow : Laid {
  Flow() = default;
  Flow(Laid laid) : Laid(std::move(laid)) {}

  bool is_constant = false;  ///< It does not depend on the input's values. Its places are in order.
  bool is_integer = false;   ///< Of a constant, whose tensor is then F64.
  bool is_weight = false;    ///< Of a constant that comes from initializers alone.
  bool follows_weights = false;  ///< Whether a layer with weights lies before it.
  /// If an image was flattened as it lay, for dense layers alone: its shape in ONNX, and its
  /// places.
  std::optional<std::pair<Shape, Places>> flattened = {};
};

/// The module of a node that has weights, or of a stage of the network.
class Holder : public Module {
 public:
  explicit Holder(std::string type) : type_(std::move(type)) {}

  std::string type() const override { return type_; }

  /// These make the tensor at the first call, and find it again at later ones.
  const Variable& parameter(const std::string& name, const std::function<Tensor()>& make);
  const Variable& buffer(const std::string& name, const std::function<Tensor()>& make);
  /// Makes a parameter the same variable as another holder's.
  void tie(const std::string& name, const Variable& other);

  using Module::add_module;
  using Module::in_scope;

 private:
  std::string type_;
  std::map<std::string, Variable> tensors_;
};

struct Step {
  bool has(size_t input) const {
    return input < inputs.size() && static_cast<bool>(inputs[input].tensor);
  }
  /// Throws if it is absent.
  const Flow& operator[](size_t input) const;

  /// The values of an input that must be a constant. An absent one has none.
  std::vector<double> numbers(size_t input) const;
  Shape integers(size_t input) const;
  /// From an attribute, where older opsets have it, and else from an input.
  Shape integers(const std::string& attribute, size_t input) const;
  /// Of an input that is a constant with one value.
  std::optional<float> scalar(size_t input) const;

  /// An input, with its axes in those places, for an op to take. A constant becomes F32.
  Variable operand(size_t input, const Places& places) const;

  /// Runs `layer` as a call of this node's module, so that it has a name for summaries and hooks.
  Variable in_module(const Variable& x, const std::function<Variable(Holder&)>& layer) const;

  /// A constant input as a parameter of that module, or any other input as it is. `arrange` gives
  /// it Fovea's shape. An absent one stays empty.
  Variable weight(Holder& holder, const std::string& name, size_t input,
                  const std::function<Variable(const Laid&)>& arrange) const;

  const FileNode& node;
  std::vector<Flow> inputs;
  int64_t opset;
  bool is_folded;         ///< Whether all of its inputs are constants, so that it runs at once.
  bool feeds_only_dense;  ///< Whether only dense layers use its result.
  int64_t file_batch;     ///< The size that the file has fixed for the batch, or 0.
  int64_t batch;          ///< The size that it has in this call.
  std::function<Holder&()> holder;
  std::map<std::string, Variable>& shared_weights;  ///< For layers that use the same initializer.
};

using Flows = std::vector<Flow>;
using Importers = std::map<std::string, std::function<Flows(const Step&)>>;

/// By the nodes' types. Each list is in the file of its name.
Importers layer_importers();
Importers pointwise_importers();
Importers shape_importers();

/// While one lives, ops are not part of the network: they compute constants.
class Folding {
 public:
  Folding();
  Folding(const Folding&) = delete;
  Folding& operator=(const Folding&) = delete;
  ~Folding();

 private:
  DeferredWork* outer_;
  NoGrad no_grad_;
};

/// Throws for more values than any sensible constant has.
void check_constant_size(const Shape& shape);

/// A constant list of whole numbers.
Flow integer_list(const Shape& values);

}  // namespace fovea::onnx
