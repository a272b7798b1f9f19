#include "nn/module.h"

#include <algorithm>
#include <boost/core/demangle.hpp>
#include <cstring>
#include <map>

#include "kernels/copy/copy.h"
#include "tensor/error.h"

namespace fovea {
namespace {

Tensor permuted_copy(const Tensor& tensor, const std::vector<int>& order) {
  const Tensor host = tensor.to(Device::Cpu);
  return order.empty() ? host.clone() : kernels::permute(host, order);
}

bool have_same_bits(const Tensor& one, const Tensor& other) {
  const Tensor first = one.to(Device::Cpu);
  const Tensor second = other.to(Device::Cpu).to(first.dtype());
  return std::memcmp(first.raw_data(), second.raw_data(), first.bytes()) == 0;
}

}  // namespace

Module::Module(Module&& other) noexcept
    : name_(std::move(other.name_)),
      slots_(std::move(other.slots_)),
      parts_(std::move(other.parts_)),
      mode_(other.mode_),
      is_moved_from_(std::exchange(other.is_moved_from_, true)) {
  for (const auto& part : parts_) part->parent_ = this;
}

std::vector<NamedVariable> Module::named_parameters() const {
  std::vector<NamedVariable> named;
  std::map<uint64_t, size_t> positions;
  for (const Slot& slot : all_slots()) {
    if (slot.role != Role::Parameter) continue;
    const auto [position, is_new] = positions.emplace(slot.variable->id(), named.size());
    if (is_new) named.push_back({slot.name, *slot.variable});
    named[position->second].variable.add_binding(slot.variable);
  }
  return named;
}

std::vector<Variable> Module::parameters() const {
  std::vector<Variable> variables;
  for (const NamedVariable& named : named_parameters()) variables.push_back(named.variable);
  return variables;
}

void Module::set_training(bool training) {
  for_each_module([=](Module& module) { module.mode_.is_training = training; });
}

void Module::set_frozen(bool frozen) {
  for_each_module([=](Module& module) { module.mode_.is_frozen = frozen; });
  for (Variable& parameter : parameters()) parameter.set_requires_grad(!frozen);
}

void Module::keep_statistics() {
  for_each_module([](Module& module) { module.mode_.keeps_statistics = true; });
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
  for (const Slot& slot : all_slots()) slot.variable->set_value(slot.variable->value().to(device));
}

void Module::to(DType dtype) {
  if (is_16_bit(dtype))
    fail("weights stay in F32: set_precision() is what stores activations in {}", to_string(dtype));
  for (const Slot& slot : all_slots()) {
    const Tensor& value = slot.variable->value();
    if (is_floating(value.dtype())) slot.variable->set_value(value.to(dtype));
  }
}

Device Module::device() const {
  const std::vector<Slot> slots = all_slots();
  return slots.empty() ? Device::Cpu : slots.front().variable->value().device();
}

NamedTensors Module::live_tensors() const {
  NamedTensors tensors;
  for (const Slot& slot : all_slots()) tensors[slot.name] = slot.variable->value();
  return tensors;
}

NamedTensors Module::state_dict() const {
  NamedTensors state;
  for (const Slot& slot : all_slots()) {
    if (slot.role != Role::Transient) {
      state[slot.name] = permuted_copy(slot.variable->value(), slot.file_order);
    }
  }
  return state;
}

void Module::load_state_dict(const NamedTensors& state) {
  std::vector<Slot> slots = all_slots();
  std::erase_if(slots, [](const Slot& slot) { return slot.role == Role::Transient; });
  std::map<uint64_t, std::string> first_names;
  for (const Slot& slot : slots) {
    const auto found = state.find(slot.name);
    if (found == state.end()) fail("tensor '{}' is missing", slot.name);
    const Shape& ours = slot.variable->shape();
    const Shape wanted =
        slot.file_order.empty() ? ours : kernels::permuted_shape(ours, slot.file_order);
    if (found->second.shape() != wanted) {
      fail("tensor '{}' is {}, but the model needs {}", slot.name, to_string(found->second.shape()),
           to_string(wanted));
    }
    const auto [tied, is_first] = first_names.emplace(slot.variable->id(), slot.name);
    if (!is_first && !have_same_bits(state.at(tied->second), found->second)) {
      fail("tensors '{}' and '{}' differ, but the model ties them", tied->second, slot.name);
    }
  }
  for (const auto& [name, tensor] : state) {
    if (std::ranges::count(slots, name, &Slot::name) == 0) {
      fail("the model has no tensor '{}'", name);
    }
  }
  for (const Slot& slot : slots) {
    Tensor value = slot.variable->value();
    const Tensor stored = state.at(slot.name).to(value.dtype());
    value.copy_from(slot.file_order.empty()
                        ? stored
                        : permuted_copy(stored, kernels::inverse_order(slot.file_order)));
  }
}

Variable::Member Module::add_parameter(std::string name, Tensor value,
                                       std::vector<int> file_order) {
  return add_slot(std::move(name), {std::move(value), true}, Role::Parameter,
                  std::move(file_order));
}

Variable::Member Module::add_buffer(std::string name, Tensor value, std::vector<int> file_order) {
  return add_slot(std::move(name), std::move(value), Role::Buffer, std::move(file_order));
}

Variable::Member Module::add_transient(std::string name, Tensor value) {
  return add_slot(std::move(name), std::move(value), Role::Transient);
}

Variable::Member Module::add_slot(std::string name, Variable variable, Role role,
                                  std::vector<int> file_order) {
  check_name_is_free(name);
  const auto binding = std::make_shared<Variable>(std::move(variable));
  slots_.push_back({std::move(name), binding, role, std::move(file_order)});
  return Variable::Member(binding);
}

Module& Module::adopt(std::string name, std::unique_ptr<Module> part) {
  check_name_is_free(name);
  part->name_ = std::move(name);
  part->parent_ = this;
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
  std::erase_if(slots,
                [](const Slot& slot) { return !*slot.variable; });  // Such as an absent bias.
  for (const auto& part : parts_) {
    for (Slot& slot : part->all_slots()) {
      slot.name = part->name_ + "." + slot.name;
      slots.push_back(std::move(slot));
    }
  }
  return slots;
}

std::string Module::type() const {
  const std::string name = boost::core::demangle(typeid(*this).name());
  return name.substr(name.rfind(':') + 1);  // Without its namespaces.
}

ModeScope::ModeScope(Module& module, bool training) {
  module.for_each_module([&](Module& inside) {
    before_.emplace_back(&inside, inside.mode_);
    inside.mode_.is_training = training;
    if (training) inside.mode_ = {};
  });
}

ModeScope::~ModeScope() {
  for (const auto& [module, mode] : before_) module->mode_ = mode;
}

}  // namespace fovea
