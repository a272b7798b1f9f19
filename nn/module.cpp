#include "nn/module.h"

#include <algorithm>
#include <boost/core/demangle.hpp>

#include "autograd/trace.h"
#include "kernels/copy/copy.h"
#include "kernels/layer_scope.h"
#include "nn/hooks.h"
#include "tensor/error.h"

namespace fovea {
namespace {

std::string class_name(const Module& module) {
  const std::string name = boost::core::demangle(typeid(module).name());
  return name.substr(name.rfind(':') + 1);  // Without its namespaces.
}

Tensor permuted_copy(const Tensor& tensor, const std::vector<int>& order) {
  const Tensor host = tensor.to(Device::Cpu);
  return order.empty() ? host.clone() : kernels::permute(host, order);
}

}  // namespace

Variable Module::operator()(const Variable& x) {
  return in_scope([&] { return forward(x); });
}

Variable Module::in_scope(const std::function<Variable()>& body) const {
  const kernels::LayerScope scope(name_);
  Tracer* tracer = Tracer::active();
  if (tracer == nullptr) return Hook::pass(*this, body());
  tracer->enter(name_, class_name(*this), !parts_.empty());
  Variable result = Hook::pass(*this, body());
  tracer->leave();
  return result;
}

std::vector<NamedVariable> Module::named_parameters() const {
  std::vector<NamedVariable> named;
  for (const Slot& slot : all_slots()) {
    if (slot.role == Role::Parameter) named.push_back({slot.name, slot.variable});
  }
  return named;
}

std::vector<Variable> Module::parameters() const {
  std::vector<Variable> variables;
  for (const NamedVariable& named : named_parameters()) variables.push_back(named.variable);
  return variables;
}

void Module::set_training(bool training) {
  for_each_module([=](Module& module) { module.training_ = training; });
}

void Module::freeze() {
  for_each_module([](Module& module) { module.frozen_ = true; });
  for (Variable& parameter : parameters()) parameter.set_requires_grad(false);
}

void Module::for_each_module(const std::function<void(Module&)>& action) {
  action(*this);
  for (const auto& part : parts_) part->for_each_module(action);
}

Module& Module::find(std::string_view path) const {
  const Module* inside = this;
  for (std::string_view rest = path;;) {
    std::string names;
    Module* next = nullptr;
    for (const auto& part : inside->parts_) {
      if (rest == part->name_) return *part;
      // A part's own name may have dots, so the longest that fits is the one.
      if (rest.starts_with(part->name_ + ".") && (next == nullptr || next->name_ < part->name_))
        next = part.get();
      names += " " + part->name_;
    }
    if (next == nullptr) {
      fail("there is no layer '{}' in {}, which has{}", rest,
           inside == this ? "the model" : path.substr(0, path.size() - rest.size() - 1),
           names.empty() ? " no parts" : names);
    }
    rest.remove_prefix(next->name_.size() + 1);
    inside = next;
  }
}

void Module::to(Device device) {
  for (Slot& slot : all_slots()) slot.variable.set_value(slot.variable.value().to(device));
}

void Module::to(DType dtype) {
  if (is_16_bit(dtype))
    fail("weights stay in F32: set_precision() is what stores activations in {}", to_string(dtype));
  for (Slot& slot : all_slots()) {
    const Tensor& value = slot.variable.value();
    if (is_floating(value.dtype())) slot.variable.set_value(value.to(dtype));
  }
}

Device Module::device() const {
  const std::vector<Slot> slots = all_slots();
  return slots.empty() ? Device::Cpu : slots.front().variable.value().device();
}

NamedTensors Module::live_tensors() const {
  NamedTensors tensors;
  for (const Slot& slot : all_slots()) tensors[slot.name] = slot.variable.value();
  return tensors;
}

NamedTensors Module::state_dict() const {
  NamedTensors state;
  for (const Slot& slot : all_slots()) {
    if (slot.role != Role::Transient) {
      state[slot.name] = permuted_copy(slot.variable.value(), slot.file_order);
    }
  }
  return state;
}

void Module::load_state_dict(const NamedTensors& state) {
  std::vector<Slot> slots = all_slots();
  std::erase_if(slots, [](const Slot& slot) { return slot.role == Role::Transient; });
  for (const Slot& slot : slots) {
    const auto found = state.find(slot.name);
    if (found == state.end()) fail("tensor '{}' is missing", slot.name);
    const Shape& ours = slot.variable.shape();
    const Shape wanted =
        slot.file_order.empty() ? ours : kernels::permuted_shape(ours, slot.file_order);
    if (found->second.shape() != wanted) {
      fail("tensor '{}' is {}, but the model needs {}", slot.name, to_string(found->second.shape()),
           to_string(wanted));
    }
  }
  for (const auto& [name, tensor] : state) {
    if (std::ranges::count(slots, name, &Slot::name) == 0) {
      fail("the model has no tensor '{}'", name);
    }
  }
  for (const Slot& slot : slots) {
    Tensor value = slot.variable.value();
    const Tensor stored = state.at(slot.name).to(value.dtype());
    value.copy_from(slot.file_order.empty()
                        ? stored
                        : permuted_copy(stored, kernels::inverse_order(slot.file_order)));
  }
}

Variable Module::add_parameter(std::string name, Tensor value, std::vector<int> file_order) {
  return add_slot(
      {std::move(name), {std::move(value), true}, Role::Parameter, std::move(file_order)});
}

Variable Module::add_buffer(std::string name, Tensor value) {
  return add_slot({std::move(name), std::move(value), Role::Buffer});
}

Variable Module::add_transient(std::string name, Tensor value) {
  return add_slot({std::move(name), std::move(value), Role::Transient});
}

Variable Module::add_slot(Slot slot) {
  check_name_is_free(slot.name);
  return slots_.emplace_back(std::move(slot)).variable;
}

Module& Module::adopt(std::string name, std::unique_ptr<Module> part) {
  check_name_is_free(name);
  part->name_ = std::move(name);
  return *parts_.emplace_back(std::move(part));
}

void Module::check_name_is_free(const std::string& name) const {
  if (std::ranges::count(slots_, name, &Slot::name) +
          std::ranges::count(parts_, name, &Module::name_) >
      0) {
    fail("a module has two members named '{}'", name);
  }
}

std::vector<Module::Slot> Module::all_slots() const {
  std::vector<Slot> slots = slots_;
  for (const auto& part : parts_) {
    for (Slot& slot : part->all_slots()) {
      slot.name = part->name_ + "." + slot.name;
      slots.push_back(std::move(slot));
    }
  }
  return slots;
}

}  // namespace fovea
