// What overrides the order of a table: the user's preferences,
// tuning, and bans after a failed check.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tensor/device.h"

namespace fovea::kernels {

struct VariantId {
  std::string_view op;
  std::string_view variant;
  Device device;

  auto operator<=>(const VariantId&) const = default;
};

/// Uses `variant` for every call that it supports. `ops` is an op's name, or a prefix such as
/// "conv" for all three passes. Throws if the device has no such variant.
void prefer_variant(std::string_view ops, std::string_view variant, Device device);

/// Empty if there is no preference.
std::string_view preferred_variant(std::string_view op, Device device);

/// A layer for which a preferred variant had to give way to another.
struct Unserved {
  std::string_view op;
  std::string layer;
  std::string_view wanted;
  std::string_view used;

  auto operator<=>(const Unserved&) const = default;
};

/// All since the last call, each once, in the order that they were met.
std::vector<Unserved> take_unserved();

void ban_variant(const VariantId& id);
bool is_banned(const VariantId& id);

/// For calls of one op and key(), uses `variant` unless another is preferred. See tuning.h.
void set_tuned_variant(const std::string& op, const std::string& key, Device device,
                       std::string variant);
/// Unless a table has been loaded, the first call for a device loads the usual one.
bool has_tuning(Device device);
bool is_tuned(std::string_view op, Device device);
void skip_usual_tuning(Device device);
std::string_view tuned_variant(const std::string& op, const std::string& key, Device device);

/// Forgets all preferences, bans and tuning.
void reset_selection();

constexpr int kBanned = -1;
int priority_of(const VariantId& id, int rung, std::string_view tuned);
/// The first place with the highest priority, which is then banned. -1 if all are.
int take_highest(std::vector<int>& priorities);
void note_choice(const VariantId& chosen);
[[noreturn]] void fail_without_variant(std::string_view op, Device device);

}  // namespace fovea::kernels
