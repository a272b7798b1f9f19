#include "experiments/timing/profiler.h"

#include <map>
#include <nlohmann/json.hpp>
#include "kernels/runtime/layer_scope.h"
#include "tensor/memory/allocator.h"
#include "tensor/memory/emu_memory.h"

namespace fovea {

Launches& Launches::operator+=(const Launches& other) {
  cost.flops += other.cost.flops;
  cost.bytes += other.cost.bytes;
  seconds += other.seconds;
  count += other.count;
  kernels.launches += other.kernels.launches;
  kernels.bytes += other.kernels.bytes;
  kernels.touched_bytes += other.kernels.touched_bytes;
  used_bytes = std::max(used_bytes, other.used_bytes);
  return *this;
}

Profiler::Profiler() {
  kernels::launch_hook() = std::bind_front(&Profiler::time, this);
  kernels::emulator::settings().notes = &notes_;
  emu_memory::copy_hook() = std::bind_front(&Profiler::note_copy, this);
}

Profiler::~Profiler() {
  kernels::launch_hook() = nullptr;
  kernels::emulator::settings().notes = nullptr;
  emu_memory::copy_hook() = nullptr;
}

/// It counts as a launch, as it is a node of the step's graph.
void Profiler::note_copy(size_t bytes) {
  const auto moved = 2 * static_cast<int64_t>(bytes);
  time({"memcpy", "", Device::Emu}, {.bytes = moved},
       [&] { notes_.push_back({.bytes = moved, .touched_bytes = moved}); });
}

void Profiler::time(const kernels::VariantId& id, kernels::Cost cost,
                    const std::function<void()>& launch) {
  if (std::exchange(is_timing_, true)) return launch();  // It is part of another variant's work.
  synchronize(id.device);
  allocator(id.device).reset_peak();
  const size_t first_note = notes_.size();
  const double start = clock_.seconds();
  launch();
  synchronize(id.device);
  const double seconds = clock_.seconds() - start;
  launches_.push_back({kernels::LayerScope::path(), id.op, id.variant, cost, start, seconds});
  launches_.back().used_bytes = allocator(id.device).stats().peak_used_bytes;
  for (const kernels::emulator::LaunchNote& note : std::span(notes_).subspan(first_note))
    launches_.back() += {.count = 0, .kernels = {1, note.bytes, note.touched_bytes}};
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
    sums[place->second] += one;
  }
  return sums;
}

Launches Profiler::total() const {
  Launches sum{.count = 0};
  for (const Launches& one : launches_) sum += one;
  return sum;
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
