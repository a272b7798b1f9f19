// Every variant of every op behind one type, for code that treats them alike.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "kernels/runtime/checker.h"
#include "kernels/runtime/selection.h"

namespace fovea::kernels {

struct VariantEntry {
  VariantId id;
  int rung;
  bool is_vendor;
  bool is_deterministic;
  std::function<bool()> is_available;
  /// Checks the variant on a numbered example; empty if it does not support that call.
  std::function<std::optional<Verdict>(int example)> check;
  /// False if two launches of that example give different bits.
  std::function<bool(int example)> repeats;
};

/// By op, then by rung.
std::vector<VariantEntry> list_variants(Device device);

/// Whether `pattern` is the op's name or its leading words, as "conv" is for "conv_forward".
bool op_matches(std::string_view op, std::string_view pattern);

}  // namespace fovea::kernels
