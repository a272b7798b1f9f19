#include "experiments/profiler.h"

#include <map>
#include <nlohmann/json.hpp>
#include "kernels/layer_scope.h"

namespace fovea {

Profiler::Profiler() { kernels::launch_hook() = std::bind_front(&Profiler::time, this); }
Profiler::~Profiler() { kernels::launch_hook() = nullptr; }

void Profiler::time(const kernels::VariantId& id, kernels::Cost cost,
                    const std::function<void()>& launch) {
  if (std::exchange(is_timing_, true)) return launch();  // It is part of another variant's work.
  synchronize(id.device);
  const double start = clock_.seconds();
  launch();
  synchronize(id.device);
  const double seconds = clock_.seconds() - start;
  launches_.push_back({kernels::LayerScope::path(), id.op, id.variant, cost, start, seconds});
  is_timing_ = false;
}

std::vector<Launches> Profiler::summed(size_t launches_in_a_step) const {
  std::vector<Launches> sums;
  std::map<std::tuple<std::string, size_t, std::string_view, std::string_view>, size_t> places;
  for (size_t i = 0; i < launches_.size(); ++i) {
    const Launches& one = launches_[i];
    const std::string layer = launches_in_a_step > 0 ? one.layer : "";
    // The passes of a dense layer are one op, so only their places in the step tell them apart.
    const size_t position = layer.empty() ? 0 : i % launches_in_a_step;
    const auto [place, is_new] =
        places.emplace(std::tuple(layer, position, one.op, one.variant), sums.size());
    if (is_new)
      sums.push_back(
          {.layer = layer, .op = one.op, .variant = one.variant, .start = one.start, .count = 0});
    Launches& sum = sums[place->second];
    sum.cost.flops += one.cost.flops;
    sum.cost.bytes += one.cost.bytes;
    sum.seconds += one.seconds;
    sum.count += 1;
  }
  return sums;
}

std::string Profiler::trace() const {
  nlohmann::json events = nlohmann::json::array();
  for (const Launches& one : launches_) {
    events.push_back({{"name", one.op},
                      {"cat", one.variant},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", 1e6 * one.start},
                      {"dur", 1e6 * one.seconds},
                      {"args",
                       {{"layer", one.layer},
                        {"variant", one.variant},
                        {"flops", one.cost.flops},
                        {"bytes", one.cost.bytes}}}});
  }
  return nlohmann::json{{"traceEvents", events}}.dump();
}

}  // namespace fovea
