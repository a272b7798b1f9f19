#pragma once

#include <map>

#include "kernels/lab/oracle.h"
#include "tensor/error.h"

namespace fovea::kernels {

/// What a rig needs of one op. All else is written once, for calls of any type.
class AnyCall {
 public:
  virtual ~AnyCall() = default;

  /// Its tensors are handles to the same memory.
  virtual std::unique_ptr<AnyCall> copy() const = 0;
  virtual Operands operands() = 0;
  virtual Cost cost() = 0;

  // See oracle.h.
  virtual void condition() = 0;
  virtual void solve() = 0;
  virtual void allow_for(const AnyCall& done) = 0;

  virtual std::vector<Contender> contenders(Device device) const = 0;
  /// Chooses the variant for the functions below, and says whether it takes 16 bits.
  virtual bool select(std::string_view name, Device device) = 0;
  virtual int64_t workspace() const = 0;
  virtual std::string detail() const = 0;
  virtual void launch(const Context& context) const = 0;
};

template <class Op>
class CallOf final : public AnyCall {
 public:
  explicit CallOf(Op call) : call_(std::move(call)) {}

  std::unique_ptr<AnyCall> copy() const override { return std::make_unique<CallOf>(*this); }
  Operands operands() override { return call_.operands(); }
  Cost cost() override { return cost_of(call_, operands()); }
  void condition() override { kernels::condition(call_); }
  void solve() override { kernels::solve(call_); }
  void allow_for(const AnyCall& done) override {
    kernels::allow_for(static_cast<const CallOf&>(done).call_, call_);
  }

  std::vector<Contender> contenders(Device device) const override {
    const Variant<Op>* usual = best_variant(call_, device);
    std::vector<Contender> all;
    for (const Variant<Op>& variant : table<Op>()) {
      const VariantId id{Op::kName, variant.name, device};
      if (variant.device != device || is_banned(id) || !can_serve(variant, call_)) continue;
      all.push_back({id, variant.rung, variant.is_vendor, variant.is_deterministic,
                     &variant == usual, variant.tolerance});
    }
    return all;
  }

  bool select(std::string_view name, Device device) override {
    for (const Variant<Op>& variant : table<Op>()) {
      if (variant.device == device && variant.name == name)
        return (variant_ = variant).takes_16_bits;
    }
    fail("{} has no variant '{}'", Op::kName, name);
  }

  int64_t workspace() const override { return workspace_of(variant_, call_); }
  std::string detail() const override {
    return variant_.describe != nullptr ? variant_.describe(call_) : "";
  }

  void launch(const Context& context) const override {
    variant_.launch(call_, context);
    if constexpr (requires { call_.finish_unfused(); }) {
      if (!variant_.fuses_everything && !context.library_call_only) call_.finish_unfused();
    }
  }

 private:
  Op call_;
  Variant<Op> variant_;
};

/// A call without its floats, which may be very many.
class Outline {
 public:
  /// If `keeps_signs`, a tensor with no negative value gets none, as a variance must not.
  Outline(std::unique_ptr<AnyCall> call, bool keeps_signs);

  /// With random floats on the CPU. They are exact in the chosen precision, so that an error is the
  /// kernel's and not the format's.
  std::unique_ptr<AnyCall> filled(uint64_t seed) const;

 private:
  struct Floats {
    Shape shape;
    DType dtype;
    double low;
  };

  std::shared_ptr<AnyCall> call_;
  std::map<size_t, Floats> floats_;  ///< By their places among the operands.
};

std::unique_ptr<Rig> make_rig(const Outline& outline, Device device);

}  // namespace fovea::kernels
