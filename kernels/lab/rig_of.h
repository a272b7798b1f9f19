#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/copy/copy.h"
#include "kernels/lab/rig.h"
#include "kernels/runtime/card.h"
#include "tensor/error.h"
#include "tensor/memory/backend.h"

namespace fovea::kernels {

template <class Op>
class RigOf final : public Rig {
 public:
  /// Gives the error of a call's outputs.
  using Judge = std::function<double(Op)>;

  /// `call` is on the CPU, in F32, with values that the device's storage type holds exactly.
  RigOf(Op call, Judge judge, Device device) : judge_(std::move(judge)), device_(device) {
    store(call, /*takes_16_bits=*/true);
    cost_ = cost_of(call, call.operands());
    constexpr int64_t kMostCopies = 64;
    const auto cache = static_cast<int64_t>(device == Device::Cuda ? card_of(device).l2_bytes : 0);
    calls_.resize(std::clamp<int64_t>(ceil_div(2 * cache, cost_.bytes), 1, kMostCopies), call);
    for (Op& copy : calls_) copy_operands(copy.operands(), device);
  }

  std::vector<Contender> contenders() const override {
    const Variant<Op>* usual = best_variant(calls_.front(), device_);
    std::vector<Contender> all;
    for (const Variant<Op>& variant : table<Op>()) {
      const VariantId id{Op::kName, variant.name, device_};
      if (variant.device != device_ || is_banned(id) || !can_serve(variant, calls_.front()))
        continue;
      all.push_back({id, variant.rung, variant.is_vendor, variant.is_deterministic,
                     &variant == usual, variant.tolerance});
    }
    std::ranges::sort(all, {}, [](const Contender& one) {
      return std::tuple(one.is_vendor, one.rung, one.id.variant);
    });
    return all;
  }

  Cost cost() const override { return cost_; }

  void select(std::string_view name) override {
    const auto found = std::ranges::find_if(table<Op>(), [&](const Variant<Op>& one) {
      return one.device == device_ && one.name == name;
    });
    if (found == table<Op>().end()) fail("{} has no variant '{}'", Op::kName, name);
    variant_ = *found;
    for (Op& call : calls_) store(call, variant_.takes_16_bits);
    for (const Tensor* output : calls_.front().operands().outputs) {
      if (*output && is_floating(output->dtype())) fill(*output, NAN);
    }
    // A vendor's workspace holds its operands, so each copy needs its own.
    workspaces_.assign(variant_.is_vendor ? calls_.size() : 1, {});
    for (Tensor& workspace : workspaces_)
      workspace = Tensor::empty({std::max<int64_t>(1, workspace_bytes() / 4)}, device_);
  }

  int64_t workspace_bytes() const override { return 4 * workspace_of(variant_, calls_.front()); }
  std::string detail() const override {
    return variant_.describe != nullptr ? variant_.describe(calls_.front()) : "";
  }
  int copies() const override { return static_cast<int>(calls_.size()); }

  void launch(int copy, bool library_call_only) override {
    variant_.launch(calls_[copy],
                    {backend(device_).stream(), workspaces_[copy % workspaces_.size()].data(),
                     library_call_only});
  }

  double error() const override { return judge_(calls_.front()); }

 private:
  /// A variant that has only fp32 is timed on F32 tensors, without the casts around it.
  void store(Op& call, bool takes_16_bits) const {
    const DType storage = takes_16_bits ? storage_type(precision_on(device_)) : DType::F32;
    store_in(storage, call.operands().activations);
    store_in(storage, call.operands().any_type);
  }

  Judge judge_;
  Device device_;
  Cost cost_;
  std::vector<Op> calls_;
  Variant<Op> variant_;
  std::vector<Tensor> workspaces_;
};

/// Uniform from -1 to 1, at the speed of a copy. The values repeat, but not in step with any axis.
Tensor quick_random(const Shape& shape, uint64_t seed);

}  // namespace fovea::kernels
