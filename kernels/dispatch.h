// The one place where a call meets a device.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "kernels/op.h"
#include "kernels/selection.h"

namespace fovea::kernels {

struct Placement {
  Device device;
  bool is_double;
};

/// Throws unless all operands share one device and one floating-point type.
Placement find_placement(std::string_view op, const Operands& operands);

struct Cost {
  int64_t flops = 0;
  int64_t bytes = 0;  ///< If each operand crosses the memory bus once.
};

int64_t bytes_of(const Operands& operands);

template <class Op>
Cost cost_of(Op call) {
  Cost cost{.bytes = bytes_of(call.operands())};
  if constexpr (requires { call.flops(); }) cost.flops = call.flops();
  return cost;
}

/// The profiler's hook. While one is set it gets every launch, and must call `launch`.
using LaunchHook = std::function<void(const VariantId&, Cost, const std::function<void()>& launch)>;
LaunchHook& launch_hook();

/// Allocates the workspace, launches, and names the variant in any error.
void launch_in_context(const VariantId& id, int64_t workspace_floats,
                       const std::function<void(const Context&)>& launch);

/// Replaces each operand with a copy for the reference, F32 becoming F64; and copies results back.
void widen(const Operands& operands);
void narrow(const Operands& wide, const Operands& original);

template <class Op>
int64_t workspace_of(const Variant<Op>& variant, const Op& call) {
  return variant.workspace != nullptr ? variant.workspace(call) : 0;
}

template <class Op>
void launch_variant(const Variant<Op>& variant, const Op& call) {
  const VariantId id{Op::kName, variant.name, variant.device};
  const auto launch = [&] {
    launch_in_context(id, workspace_of(variant, call),
                      [&](const Context& context) { variant.launch(call, context); });
  };
  if (launch_hook()) {
    launch_hook()(id, cost_of(call), launch);
  } else {
    launch();
  }
  if constexpr (requires { call.finish_unfused(); }) {
    if (!variant.fuses_everything) call.finish_unfused();
  }
}

/// The reference as the CPU's bottom rung, so that any model can be run on it.
template <class Op>
Variant<Op> reference_variant() {
  return {.name = "reference",
          .rung = 0,
          .launch =
              [](const Op& call, const Context&) {
                Op original = call;
                Op wide = call;
                widen(wide.operands());
                wide.reference();
                narrow(wide.operands(), original.operands());
              },
          .fuses_everything = true};
}

template <class Op>
bool is_available(const Variant<Op>& variant) {
  return variant.is_available == nullptr || variant.is_available();
}

template <class Op>
bool can_serve(const Variant<Op>& variant, const Op& call) {
  return is_available(variant) && (variant.supports == nullptr || variant.supports(call));
}

/// Null if no variant can serve the call.
template <class Op>
const Variant<Op>* best_variant(const Op& call, Device device) {
  std::string_view tuned;  // NOLINT(misc-const-correctness): only some ops set it.
  if constexpr (requires { call.key(); }) {
    if (has_tuning()) tuned = tuned_variant(Op::kName, call.key(), device);
  }
  const Variant<Op>* best = nullptr;
  int best_priority = kBanned;
  for (const Variant<Op>& variant : table<Op>()) {
    if (variant.device != device) continue;
    const bool is_worthwhile = variant.is_worthwhile == nullptr || variant.is_worthwhile(call);
    const int priority =
        priority_of({Op::kName, variant.name, device}, is_worthwhile ? variant.rung : 0, tuned);
    // A vendor's library is not even loaded unless it is wanted.
    if (priority <= best_priority || (variant.is_vendor && priority == 0) ||
        !can_serve(variant, call))
      continue;
    best = &variant;
    best_priority = priority;
  }
  return best;
}

template <class Op>
const Variant<Op>& choose_variant(const Op& call, Device device) {
  const Variant<Op>* best = best_variant(call, device);
  if (best == nullptr) fail_without_variant(Op::kName, device);
  note_choice({Op::kName, best->name, device});
  return *best;
}

/// Runs an op where its tensors are.
template <class Op>
void run(Op call) {
  const Operands operands = call.operands();
  const Placement placement = find_placement(Op::kName, operands);
  if (placement.is_double) {
    call.reference();
  } else {
    launch_variant(choose_variant(call, placement.device), call);
  }
  for (Tensor* output : operands.outputs) {
    if (*output) output->mark_changed();
  }
}

}  // namespace fovea::kernels
