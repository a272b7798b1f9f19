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
/// them in its constructor with the add_ functions, and overrides forward() or forward_many(). A
/// call throws if it would train a layer or a variable that was never added.
class Module {
 public:
  enum class Role : uint8_t { Parameter, Buffer, Transient };

  /// One of a module's tensors.
  struct Slot {
    std::string name;
    Variable::Binding variable;
    Role role;
    std::vector<int> file_order;
  };

  Module() = default;
  Module(Module&& other) noexcept;
  virtual ~Module() = default;

  /// For a module with one output, and one input or several.
  template <std::convertible_to<Variable>... More>
  Variable operator()(const Variable& x, const More&... more) {
    return only_output(call({x, more...}));
  }
  /// For any number of inputs and outputs.
  Variables call(const Variables& inputs);

  /// All of them, frozen or not, in the order that they were added. A tied one comes once.
  std::vector<NamedVariable> named_parameters() const;
  std::vector<Variable> parameters() const;

  /// Modules start in training mode. Evaluation mode turns dropout off, and makes batchnorm use
  /// its running statistics.
  void set_training(bool training);
  bool is_training() const { return mode_.is_training && !mode_.is_frozen; }

  /// Stops all learning here until unfreeze(): parameters get no gradients, and the module stays in
  /// evaluation mode, so batchnorm's statistics do not drift either.
  void freeze() { set_frozen(true); }
  /// An optimiser that was given the parameters takes them up again at its next step.
  void unfreeze() { set_frozen(false); }

  /// From now on, every batchnorm in here uses its stored statistics in training too. Their weights
  /// and biases still learn.
  void keep_statistics();
  bool measures_statistics() const { return is_training() && !mode_.keeps_statistics; }

  /// Calls `action` on this module and on every module inside it.
  void for_each_module(const std::function<void(Module&)>& action);

  /// The module inside at a path such as "layer1.0.conv1".
  Module& find(std::string_view path) const;

  /// Its name in the module that holds it.
  const std::string& name() const { return name_; }
  /// Its class, without namespaces.
  virtual std::string type() const;
  const std::vector<std::unique_ptr<Module>>& parts() const { return parts_; }
  /// Without those of its parts.
  const std::vector<Slot>& own_slots() const { return slots_; }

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
  virtual Variable forward(const Variable& x);
  /// Override this one instead for a module with several inputs or outputs.
  virtual Variables forward_many(const Variables& inputs);

  /// Keep the result in a Variable member. Assigning to that replaces the parameter or ties it.
  /// `file_order` permutes the axes for state_dict(), where PyTorch's layout differs from ours.
  Variable::Member add_parameter(std::string name, Tensor value, std::vector<int> file_order = {});
  /// State that is saved but not trained.
  Variable::Member add_buffer(std::string name, Tensor value, std::vector<int> file_order = {});
  /// State that follows the module to its device but is no part of a saved model.
  Variable::Member add_transient(std::string name, Tensor value);

  template <class Part>
  Part& add_module(std::string name, Part part) {
    return static_cast<Part&>(adopt(std::move(name), std::make_unique<Part>(std::move(part))));
  }

  /// The same for a module whose type is not known.
  Module& adopt(std::string name, std::unique_ptr<Module> part);

  /// Runs `body` as a call of this module: under its name, with its hooks, and fused.
  Variables in_scope(const Variables& inputs, const std::function<Variables()>& body) const;

 private:
  friend class ModeScope;
  friend class Sequential;

  struct Mode {
    bool is_training = true;
    bool is_frozen = false;
    bool keeps_statistics = false;
  };

  Variable only_output(const Variables& outputs) const;
  Variables run_traced(const Variables& inputs, const std::function<Variables()>& body) const;
  void check_outermost_call(const Variables& inputs, const Variables& outputs,
                            uint64_t first_node) const;
  void set_frozen(bool frozen);
  Variable::Member add_slot(std::string name, Variable variable, Role role,
                            std::vector<int> file_order = {});
  void check_name_is_free(const std::string& name) const;
  /// This module's slots and its parts', under their full names.
  std::vector<Slot> all_slots() const;

  // In membership.cpp.
  const Module& root() const;
  void check_was_added(const Module& caller) const;
  void check_leaves_were_added(const Variables& inputs, const Variable& y,
                               uint64_t first_node) const;
  void cross_off_parameters(std::vector<const Node*>& leaves) const;

  std::string name_;
  const Module* parent_ = nullptr;
  std::vector<Slot> slots_;
  std::vector<std::unique_ptr<Module>> parts_;
  Mode mode_;
  bool is_moved_from_ = false;
};

/// Its parts, one after another. Unnamed parts are numbered from 0, as in PyTorch.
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
  Variable forward(const Variable& x) override { return run_parts(size(), x); }

 private:
  Variable run_parts(size_t count, const Variable& x) const;
};

/// Changes a module's mode while it lives. Then each module inside gets its own mode back.
class ModeScope {
 public:
  ModeScope(const ModeScope&) = delete;
  ModeScope& operator=(const ModeScope&) = delete;
  ~ModeScope();

 protected:
  ModeScope(Module& module, bool training);

 private:
  std::vector<std::pair<Module*, Module::Mode>> before_;
};

struct EvaluationMode : ModeScope {
  explicit EvaluationMode(Module& module) : ModeScope(module, /*training=*/false) {}
};

/// The mode of a new module: even frozen parts drop values and measure statistics.
struct TrainingMode : ModeScope {
  explicit TrainingMode(Module& module) : ModeScope(module, /*training=*/true) {}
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
