#include "autograd/graph/folding.h"

#include "tensor/error.h"
#include "tensor/memory/recording.h"

namespace fovea {
namespace {

using Sources = std::span<const Variable* const>;

/// Some tensors, and how often each had been written to.
class Snapshot {
 public:
  explicit Snapshot(Sources variables) {
    for (const Variable* variable : variables) {
      if (*variable) versions_.emplace_back(variable->value(), variable->value().version());
    }
  }

  bool is_current(Sources variables) const {
    auto kept = versions_.begin();
    for (const Variable* variable : variables) {
      if (!*variable) continue;
      const Tensor& now = variable->value();
      if (kept == versions_.end() || kept->first.raw_data() != now.raw_data() ||
          kept->second != now.version())
        return false;
      ++kept;
    }
    return kept == versions_.end();
  }

  /// A replay runs no host code, so it would go on using a result that is out of date.
  void forbid_stale_replays() const {
    if (Recording::active() == nullptr) return;
    Recording::active()->before_each_replay([versions = versions_] {
      for (const auto& [tensor, version] : versions) {
        if (tensor.version() != version)
          fail("a replayed step has folded weights that have changed since: record it again");
      }
    });
  }

 private:
  std::vector<std::pair<Tensor, int64_t>> versions_;
};

template <class Result>
struct Cached {
  Snapshot sources;
  Result result;
};

/// Null if the cache is empty or out of date.
template <class Result>
const Result* find_cached(const Variable& owner, Sources sources) {
  const auto* cached = std::any_cast<Cached<Result>>(&owner.cache());
  if (cached == nullptr || !cached->sources.is_current(sources)) return nullptr;
  cached->sources.forbid_stale_replays();
  return &cached->result;
}

}  // namespace

FoldedConv folded(const FoldSources& sources) {
  using Result = std::pair<FoldedConv, float>;
  const auto& [conv_weight, conv_bias, norm_weight, norm_bias, mean, variance] = sources.tensors;
  const auto* kept = find_cached<Result>(*mean, sources.tensors);
  if (kept != nullptr && kept->second == sources.epsilon) return kept->first;

  const NoGrad no_grad;
  const Variable scale = *norm_weight / sqrt(*variance + sources.epsilon);
  const Variable weight = *conv_weight * reshape(scale, {-1, 1, 1, 1});
  const Variable bias = *norm_bias - (*conv_bias ? *mean - *conv_bias : *mean) * scale;
  mean->cache() = Cached<Result>{Snapshot(sources.tensors), {{weight, bias}, sources.epsilon}};
  return {weight, bias};
}

std::optional<float> fixed_slope(const Variable& slope) {
  if (slope.is_pending() || slope.value().size() != 1 || slope.value().dtype() != DType::F32)
    return std::nullopt;
  const std::array now{&slope};
  if (const auto* kept = find_cached<float>(slope, now)) return *kept;
  if (Recording::active() != nullptr) return std::nullopt;
  const auto value = static_cast<float>(slope.item());
  slope.cache() = Cached<float>{Snapshot(now), value};
  return value;
}

}  // namespace fovea
