#include "kernels/lab/tuner.h"

#include <algorithm>

#include "tensor/error.h"

namespace fovea::kernels {

TuningVerdict Tuner::consider(const Case& one, Rig& rig, std::vector<Measurement> measurements) {
  if (!considered_.emplace(one.op, one.shape).second)
    return {"", "an earlier call of this shape has decided"};
  std::erase_if(measurements, [](const Measurement& measured) {
    return !measured.failure.empty() || measured.contender.is_vendor ||
           !measured.contender.is_deterministic;
  });
  if (measurements.empty()) return {"", "no variant that may be saved has passed"};
  std::ranges::sort(measurements, {}, &Measurement::median_ms);
  const Contender& best = measurements[0].contender;
  if (best.is_default)
    return {"",
            measurements.size() == 1 ? "there is no other variant" : "the default is the fastest"};
  const std::vector<Contender> all = rig.contenders();
  const auto holder = std::ranges::find_if(all, &Contender::is_default);
  if (!pins_ && holder != all.end() && !is_surely_faster(rig, best, *holder, timer_))
    return {"", fmt::format("{} is within the noise of {}, or slower", best.id.variant,
                            holder->id.variant)};
  choices_.push_back({one.op, one.shape, std::string(best.id.variant)});
  return {choices_.back().variant, ""};
}

}  // namespace fovea::kernels
