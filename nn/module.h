#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "autograd/variable.h"
#include "tensor/safetensors.h"

namespace fovea {

struct NamedVariable {
  std::string name;  ///< The path from the root module, such as "stage1.0.conv.weight".
  Variable variable;
};

/// A layer or a network: a function with named parameters and named parts. A subclass declares
/// them in its constructor with the add_ functions, and overrides forward(). A call throws if it
/// would train a layer or a variable that was never added.
class Module {
 public:
  Module() = default;
  Module(Module&& other) noexcept;
  virtual ~Module() = default;

  Variable operator()(const Variable& x);

  /// All of them, frozen or not, in the order that they were added. A tied one comes once.
  std::vector<NamedVariable> named_parameters() const;
  std::vector<Variable> parameters() const;

  /// Modules start in training mode. Evaluation mode turns dropout off, and makes batchnorm use
  /// its running statistics.
  void set_training(bool training);
  bool is_training() const { return training_ && !frozen_; }

  /// Stops all learning here for good: parameters get no gradients, and the module stays in
  /// evaluation mode, so batchnorm's statistics do not drift either.
  void freeze();

  /// Calls `action` on this module and on every module inside it.
  void for_each_module(const std::function<void(Module&)>& action);

  /// The module inside at a path such as "layer1.0.conv1".
  Module& find(std::string_view path) const;

  /// Its name in the module that holds it.
  const std::string& name() const { return name_; }

  void to(Device device);
  /// Converts the floating-point tensors; F64 is for checking.
  void to(DType dtype);
  /// Where the tensors are; the CPU if there are none.
  Device device() const;

  /// The tensors themselves, of every role, for a checkpoint.
  NamedTensors live_tensors() const;

  /// Copies of the parameters and buffers on the CPU, with PyTorch's names and layouts.
  NamedTensors state_dict() const;
  /// Names and shapes must match exactly. If they do not, it throws and changes nothing.
  void load_state_dict(const NamedTensors& state);

 protected:
  virtual Variable forward(const Variable& x) = 0;

  /// Keep the result in a Variable member. Assigning to that replaces the parameter or ties it.
  /// `file_order` permutes the axes for state_dict(), where PyTorch's layout differs from ours.
  Variable::Member add_parameter(std::string name, Tensor value, std::vector<int> file_order = {});
  /// State that is saved but not trained.
  Variable::Member add_buffer(std::string name, Tensor value);
  /// State that follows the module to its device but is no part of a saved model.
  Variable::Member add_transient(std::string name, Tensor value);

  template <class Part>
  Part& add_module(std::string name, Part part) {
    return static_cast<Part&>(adopt(std::move(name), std::make_unique<Part>(std::move(part))));
  }
  const std::vector<std::unique_ptr<Module>>& parts() const { return parts_; }

  /// Runs `body` as this module, with its hooks and its name in a trace, for a call with more than
  /// one argument.
  Variable in_scope(const std::function<Variable()>& body) const;

 private:
  friend class EvaluationMode;

  enum class Role : uint8_t { Parameter, Buffer, Transient };

  struct Slot {
    std::string name;
    Variable::Binding variable;
    Role role;
    std::vector<int> file_order;
  };

  Variable::Member add_slot(std::string name, Variable variable, Role role,
                            std::vector<int> file_order = {});
  Module& adopt(std::string name, std::unique_ptr<Module> part);
  void check_name_is_free(const std::string& name) const;
  /// This module's slots and its parts', under their full names.
  std::vector<Slot> all_slots() const;

  std::string class_name() const;

  // In membership.cpp.
  const Module& root() const;
  void check_was_added(const Module& caller) const;
  void check_leaves_were_added(const Variable& x, const Variable& y, uint64_t first_node) const;
  void cross_off_parameters(std::vector<const Node*>& leaves) const;

  std::string name_;
  const Module* parent_ = nullptr;
  std::vector<Slot> slots_;
  std::vector<std::unique_ptr<Module>> parts_;
  bool training_ = true;
  bool frozen_ = false;
  bool is_moved_from_ = false;
};

/// Its parts, one after another. Unnamed parts are numbered from 0, as in PyTorch. Neighbours that
/// have a fused form run as one: Conv2d, BatchNorm and perhaps PRelu; Conv2d and MaxPool;
/// PixelShuffle and PRelu.
class Sequential : public Module {
 public:
  Sequential() = default;

  template <class... Parts>
    requires(sizeof...(Parts) > 1)
  explicit Sequential(Parts... parts) {
    (add(std::move(parts)), ...);
  }

  template <class Part>
  Part& add(std::string name, Part part) {
    return add_module(std::move(name), std::move(part));
  }

  template <class Part>
  Part& add(Part part) {
    return add(std::to_string(parts().size()), std::move(part));
  }

  size_t size() const { return parts().size(); }
  Module& part(size_t index) const { return *parts().at(index); }

  /// Runs only the first `count` parts.
  Variable run_first(size_t count, const Variable& x) const;

 protected:
  Variable forward(const Variable& x) override { return run_first(size(), x); }
};

/// Puts a module in evaluation mode while it lives. Then each module inside gets its own mode back.
class EvaluationMode {
 public:
  explicit EvaluationMode(Module& module);
  EvaluationMode(const EvaluationMode&) = delete;
  EvaluationMode& operator=(const EvaluationMode&) = delete;
  ~EvaluationMode();

 private:
  std::vector<std::pair<Module*, bool>> were_training_;
};

/// Evaluation mode, and no gradients, while it lives.
class Inference {
 public:
  explicit Inference(Module& module) : mode_(module) {}

 private:
  NoGrad no_grad_;
  EvaluationMode mode_;
};

}  // namespace fovea
