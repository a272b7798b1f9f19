#include <algorithm>
#include <array>
#include <random>

#include <cstring>
#include "kernels/lab/any_call.h"
#include "kernels/runtime/card.h"
#include "tensor/memory/backend.h"

namespace fovea::kernels {
namespace {

std::vector<Tensor*> tensors_of(const Operands& operands) {
  std::vector<Tensor*> all = operands.inputs;
  all.insert(all.end(), operands.outputs.begin(), operands.outputs.end());
  return all;
}

class CallRig final : public Rig {
 public:
  CallRig(Outline outline, Device device) : outline_(std::move(outline)), device_(device) {
    const std::unique_ptr<AnyCall> first = values(Values::Timed).copy();
    store(*first, /*takes_16_bits=*/true);
    cost_ = first->cost();
    constexpr int64_t kMostCopies = 64;
    const auto cache = static_cast<int64_t>(device == Device::Cuda ? card_of(device).l2_bytes : 0);
    calls_.resize(std::clamp<int64_t>(ceil_div(2 * cache, cost_.bytes), 1, kMostCopies));
    for (std::unique_ptr<AnyCall>& call : calls_) {
      call = first->copy();
      copy_operands(call->operands(), device);
    }
  }

  std::vector<Contender> contenders() const override {
    std::vector<Contender> all = calls_.front()->contenders(device_);
    std::ranges::sort(all, {}, [](const Contender& one) {
      return std::tuple(one.is_vendor, one.rung, one.id.variant);
    });
    return all;
  }

  Cost cost() const override { return cost_; }

  void select(std::string_view name) override {
    for (const std::unique_ptr<AnyCall>& call : calls_) store(*call, call->select(name, device_));
    load(Values::Timed);
    // A vendor's workspace holds its operands, so each copy needs its own.
    const auto is_vendor = [&](const Contender& one) {
      return one.is_vendor && one.id.variant == name;
    };
    workspaces_.assign(std::ranges::any_of(contenders(), is_vendor) ? calls_.size() : 1, {});
    for (Tensor& workspace : workspaces_)
      workspace = Tensor::empty({std::max<int64_t>(1, workspace_bytes() / 4)}, device_);
  }

  int64_t workspace_bytes() const override { return 4 * calls_.front()->workspace(); }
  std::string detail() const override { return calls_.front()->detail(); }
  int copies() const override { return static_cast<int>(calls_.size()); }

  void load(Values which) override {
    loaded_ = which;
    write(values(which).operands().inputs, calls_.front()->operands().inputs);
    write(values(which).operands().outputs, calls_.front()->operands().outputs);
  }

  void disturb(Values which) override {
    const std::vector<Tensor*> inputs = values(which).operands().inputs;
    if (!inputs.empty()) write({inputs.front()}, calls_.front()->operands().inputs);
    write(values(which).operands().outputs, calls_.front()->operands().outputs);
  }

  void launch(int copy, bool library_call_only) override {
    calls_[copy]->launch({backend(device_).stream(), workspaces_[copy % workspaces_.size()].data(),
                          library_call_only});
  }

  Deviation deviation() override {
    std::unique_ptr<AnyCall>& solved = solved_[static_cast<size_t>(loaded_)];
    if (!solved) {
      solved = values(loaded_).copy();
      solved->solve();
    }
    const std::unique_ptr<AnyCall> expected = solved->copy();
    expected->allow_for(*calls_.front());
    return compare(calls_.front()->operands().outputs, expected->operands().outputs);
  }

  bool has_its_inputs() override {
    const auto is_unchanged = [](const Tensor* now, const Tensor* loaded) {
      if (!*loaded || loaded->size() == 0) return true;
      const Tensor found = now->to(Device::Cpu).to(now->dtype());
      return std::memcmp(found.raw_data(), loaded->to(now->dtype()).raw_data(), found.bytes()) == 0;
    };
    return std::ranges::equal(calls_.front()->operands().inputs, values(loaded_).operands().inputs,
                              is_unchanged);
  }

 private:
  AnyCall& values(Values which) {
    std::unique_ptr<AnyCall>& call = values_[static_cast<size_t>(which)];
    if (!call) call = outline_.filled(std::random_device()());
    return *call;
  }

  /// A variant that has only fp32 is timed on F32 tensors, without the casts around it.
  void store(AnyCall& call, bool takes_16_bits) const {
    const DType storage = takes_16_bits ? storage_type(precision_on(device_)) : DType::F32;
    store_in(storage, call.operands().activations);
    store_in(storage, call.operands().any_type);
  }

  static void write(const std::vector<Tensor*>& from, const std::vector<Tensor*>& to) {
    for (size_t i = 0; i < from.size(); ++i) {
      if (*from[i]) to[i]->copy_from(from[i]->to(to[i]->dtype()));
    }
  }

  Outline outline_;
  Device device_;
  Cost cost_;
  std::array<std::unique_ptr<AnyCall>, 2> values_;
  std::array<std::unique_ptr<AnyCall>, 2> solved_;
  Values loaded_ = Values::Timed;
  std::vector<std::unique_ptr<AnyCall>> calls_;
  std::vector<Tensor> workspaces_;
};

}  // namespace

Outline::Outline(std::unique_ptr<AnyCall> call, bool keeps_signs) : call_(std::move(call)) {
  const Operands operands = call_->operands();
  const std::vector<Tensor*> tensors = tensors_of(operands);
  for (size_t i = 0; i < tensors.size(); ++i) {
    Tensor& tensor = *tensors[i];
    if (!tensor) continue;
    if (!is_floating(tensor.dtype())) {
      tensor = tensor.to(Device::Cpu).clone();
      continue;
    }
    const bool is_stored = std::ranges::count(operands.activations, &tensor) +
                               std::ranges::count(operands.any_type, &tensor) >
                           0;
    // Away from zero on average, so that sums and means are too, and have relative errors.
    double low = keeps_signs ? -0.5 : -1;
    if (keeps_signs && !is_stored &&
        std::ranges::none_of(tensor.to_vector(), [](float value) { return value < 0; }))
      low = 0.25;
    floats_[i] = {tensor.shape(), is_stored ? DType::F32 : tensor.dtype(), low};
    tensor = Tensor::empty({1});  // Some ops list a tensor only if it is there.
  }
}

std::unique_ptr<AnyCall> Outline::filled(uint64_t seed) const {
  std::unique_ptr<AnyCall> call = call_->copy();
  const std::vector<Tensor*> tensors = tensors_of(call->operands());
  for (const auto& [place, floats] : floats_)
    *tensors[place] = quick_random(floats.shape, seed + place, floats.low).to(floats.dtype);
  call->condition();
  return call;
}

std::unique_ptr<Rig> make_rig(const Outline& outline, Device device) {
  return std::make_unique<CallRig>(outline, device);
}

}  // namespace fovea::kernels
