#include "kernels/runtime/selection.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "kernels/runtime/catalogue.h"
#include "kernels/runtime/layer_scope.h"
#include "kernels/runtime/tuning.h"
#include "tensor/error.h"

namespace fovea::kernels {
namespace {

// The views point into the tables, which last as long as the program.
std::map<std::pair<std::string_view, Device>, std::string_view> preferences;
std::set<VariantId> bans;
std::map<std::tuple<std::string, std::string, Device>, std::string> tuning;
std::set<std::string, std::less<>> tuned_ops;
std::set<Device> tuning_is_chosen;
std::vector<Unserved> unserved;

}  // namespace

void prefer_variant(std::string_view ops, std::string_view variant, Device device) {
  std::set<std::string_view> on_offer;
  std::set<std::string_view> matching_ops;
  std::string_view found;
  for (const VariantEntry& entry : list_variants(device)) {
    if (!op_matches(entry.id.op, ops)) continue;
    matching_ops.insert(entry.id.op);
    on_offer.insert(entry.id.variant);
    if (entry.id.variant != variant) continue;
    if (!entry.is_available())
      fail("{} variant {} needs a library or a card that is not here", ops, variant);
    found = entry.id.variant;
  }
  if (on_offer.empty()) fail("there is no op '{}'; `fovea kernels` lists them", ops);
  if (found.empty()) {
    fail("{} has no variant '{}' on {}: choose from {}", ops, variant, to_string(device),
         fmt::join(on_offer, ", "));
  }
  // For passes that the variant lacks too, so that they are reported as unserved.
  for (const std::string_view op : matching_ops) preferences[{op, device}] = found;
}

std::string_view preferred_variant(std::string_view op, Device device) {
  const auto found = preferences.find({op, device});
  return found != preferences.end() ? found->second : "";
}

std::vector<Unserved> take_unserved() { return std::exchange(unserved, {}); }

void ban_variant(const VariantId& id) { bans.insert(id); }
bool is_banned(const VariantId& id) { return bans.contains(id); }

void set_tuned_variant(const std::string& op, const std::string& key, Device device,
                       std::string variant) {
  tuned_ops.insert(op);
  tuning[{op, key, device}] = std::move(variant);
}

bool has_tuning(Device device) {
  if (tuning_is_chosen.insert(device).second && exists(usual_tuning_file()))
    load_tuning(usual_tuning_file(), device);
  return !tuning.empty();
}

bool is_tuned(std::string_view op, Device device) {
  return has_tuning(device) && tuned_ops.contains(op);
}

void skip_usual_tuning(Device device) { tuning_is_chosen.insert(device); }

std::string_view tuned_variant(const std::string& op, const std::string& key, Device device) {
  const auto found = tuning.find({op, key, device});
  return found != tuning.end() ? std::string_view(found->second) : "";
}

void reset_selection() {
  preferences.clear();
  bans.clear();
  tuning.clear();
  tuned_ops.clear();
  unserved.clear();
}

int priority_of(const VariantId& id, int rung, std::string_view tuned) {
  constexpr int kHighest = std::numeric_limits<int>::max();
  if (is_banned(id)) return kBanned;
  if (preferred_variant(id.op, id.device) == id.variant) return kHighest;
  return tuned == id.variant ? kHighest - 1 : rung;
}

int take_highest(std::vector<int>& priorities) {
  const auto highest = std::ranges::max_element(priorities);
  if (highest == priorities.end() || std::exchange(*highest, kBanned) == kBanned) return -1;
  return static_cast<int>(highest - priorities.begin());
}

void note_choice(const VariantId& chosen) {
  const std::string_view wanted = preferred_variant(chosen.op, chosen.device);
  if (wanted.empty() || wanted == chosen.variant) return;
  Unserved layer{chosen.op, LayerScope::path(), wanted, chosen.variant};
  if (std::ranges::count(unserved, layer) == 0) unserved.push_back(std::move(layer));
}

void fail_without_variant(std::string_view op, Device device) {
  fail("{}: no working variant on {} supports this call; see `fovea doctor`", op,
       to_string(device));
}

}  // namespace fovea::kernels
