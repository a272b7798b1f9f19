// The one place where a call meets a device.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>

#include "kernels/op.h"
#include "kernels/runtime/selection.h"
#include "kernels/runtime/storage.h"

namespace fovea::kernels {

struct Placement {
  Device device;
  bool is_double;
};

/// Throws unless all operands share one device, or if F64 is mixed with another kind of float.
Placement find_placement(std::string_view op, const Operands& operands);

struct Cost {
  int64_t flops = 0;
  int64_t bytes = 0;  ///< If each operand crosses the memory bus once.
};

int64_t bytes_of(const Operands& operands);

template <class Op>
Cost cost_of(const Op& call, const Operands& operands) {
  Cost cost{.bytes = bytes_of(operands)};
  if constexpr (requires { call.flops(); }) cost.flops = call.flops();
  return cost;
}

/// The profiler's hook. While one is set it gets every launch, and must call `launch`.
using LaunchHook = std::function<void(const VariantId&, Cost, const std::function<void()>& launch)>;
LaunchHook& launch_hook();

/// The kernel lab's hook. While one is set it gets every call, which is an op of that name, and
/// must call `launch`.
using CallHook =
    std::function<void(std::string_view op, const void* call, const std::function<void()>& launch)>;
CallHook& call_hook();

std::string shapes_of(const Operands& operands);

/// What a tuning table knows a call by.
template <class Op>
std::string key_of(const Op& call) {
  if constexpr (requires { call.key(); }) {
    return call.key();
  } else {
    return shapes_of(Op(call).operands());
  }
}

/// Allocates the workspace, launches through the hook, and names the variant in any error.
void launch_in_context(const VariantId& id, Cost cost, const std::function<int64_t()>& workspace,
                       const std::function<void(const Context&)>& launch);

/// Replaces each operand with a copy for the reference, in F64; and copies results back.
void widen(const Operands& operands);
void narrow(const Operands& wide, const Operands& original);

template <class Op>
int64_t workspace_of(const Variant<Op>& variant, const Op& call) {
  return variant.workspace != nullptr ? variant.workspace(call) : 0;
}

/// `operands` are the call's. Those that the variant cannot take are cast for the time being.
template <class Op>
void launch_variant(const Variant<Op>& variant, Op& call, const Operands& operands) {
  Casts casts(operands, variant.takes_16_bits);
  launch_in_context(
      {Op::kName, variant.name, variant.device}, cost_of(call, operands),
      [&] { return workspace_of(variant, call); },
      [&](const Context& context) { variant.launch(call, context); });
  casts.undo();
  if constexpr (requires { call.finish_unfused(); }) {
    if (!variant.fuses_everything) call.finish_unfused();
  }
}

template <class Op>
void launch_variant(const Variant<Op>& variant, Op call) {
  launch_variant(variant, call, call.operands());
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
          .fuses_everything = true,
          .fuses_on_request = ~Fusions{NoFusion}};
}

template <class Op>
bool is_available(const Variant<Op>& variant) {
  return variant.is_available == nullptr || variant.is_available();
}

/// As the variant would get the call, in its own storage types.
template <class Op>
bool supports_once_cast(const Variant<Op>& variant, Op call) {
  const Operands operands = call.operands();
  // On a GPU, the copy op is what does the casting.
  if (std::string_view(Op::kName) == "copy" && needs_casts(operands, variant.takes_16_bits))
    return false;
  const Casts casts(operands, variant.takes_16_bits, Casts::Values::LeftOut);
  return variant.supports == nullptr || variant.supports(call);
}

template <class Op>
bool can_serve(const Variant<Op>& variant, const Op& call) {
  if constexpr (requires { call.fusions(); }) {
    if ((call.fusions() & ~variant.fuses_on_request) != 0) return false;
  }
  if (!is_available(variant)) return false;
  if constexpr (requires(Op copy) { copy.operands(); }) {
    if (variant.device != Device::Cpu) return supports_once_cast(variant, call);
  }
  return variant.supports == nullptr || variant.supports(call);
}

template <class Op>
struct Choice {
  const Variant<Op>* variant = nullptr;  ///< Null if none can serve the call.
  int priority = kBanned;
};

template <class Op>
Choice<Op> best_choice(const Op& call, Device device) {
  std::string_view tuned;  // NOLINT(misc-const-correctness): only some ops set it.
  if constexpr (requires(Op copy) { copy.operands(); }) {
    if (is_tuned(Op::kName, device)) tuned = tuned_variant(Op::kName, key_of(call), device);
  }
  std::vector<int> priorities;
  for (const Variant<Op>& variant : table<Op>()) {
    int& priority = priorities.emplace_back(kBanned);
    if (variant.device != device) continue;
    const bool is_worthwhile = variant.is_worthwhile == nullptr || variant.is_worthwhile(call);
    priority =
        priority_of({Op::kName, variant.name, device}, is_worthwhile ? variant.rung : 0, tuned);
    // A vendor's library is not even loaded unless it is wanted.
    if (variant.is_vendor && priority == 0) priority = kBanned;
  }
  std::vector<int> untried = priorities;
  for (int row = take_highest(untried); row >= 0; row = take_highest(untried)) {
    if (can_serve(table<Op>()[row], call)) return {&table<Op>()[row], priorities[row]};
  }
  return {};
}

/// Null if no variant can serve the call.
template <class Op>
const Variant<Op>* best_variant(const Op& call, Device device) {
  return best_choice(call, device).variant;
}

/// Whether the work that is fused into the call is taken on, either by the variant that would serve
/// it anyway or by a better one.
template <class Op>
bool will_fuse(const Op& call, Device device) {
  const Choice<Op> usual = best_choice(call.without_fusion(), device);
  return usual.variant != nullptr &&
         (can_serve(*usual.variant, call) || best_choice(call, device).priority > usual.priority);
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
    const auto launch = [&] {
      launch_variant(choose_variant(call, placement.device), call, operands);
    };
    call_hook() ? call_hook()(Op::kName, &call, launch) : launch();
  }
  for (Tensor* output : operands.outputs) {
    if (*output) output->mark_changed();
  }
}

}  // namespace fovea::kernels
