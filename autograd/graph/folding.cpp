#include "autograd/graph/folding.h"

#include <algorithm>

#include "tensor/error.h"
#include "tensor/memory/recording.h"

namespace fovea {
namespace {

/// Some tensors, and how often each had been written to.
class Snapshot {
 public:
  explicit Snapshot(const Variables& variables) {
    for (const Variable& variable : variables) {
      if (variable) versions_.emplace_back(variable.value(), variable.value().version());
    }
  }

  bool operator==(const Snapshot& other) const {
    return std::ranges::equal(versions_, other.versions_, [](const auto& one, const auto& two) {
      return one.first.raw_data() == two.first.raw_data() && one.second == two.second;
    });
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
const Result* find_cached(const Variable& owner, const Snapshot& sources) {
  const auto* cached = std::any_cast<Cached<Result>>(&owner.cache());
  if (cached == nullptr || cached->sources != sources) return nullptr;
  sources.forbid_stale_replays();
  return &cached->result;
}

}  // namespace

FoldedConv folded(const FoldSources& sources) {
  using Result = std::pair<FoldedConv, float>;
  const auto& [conv_weight, conv_bias, norm, epsilon] = sources;
  const Snapshot now(sources.all());
  const auto* kept = find_cached<Result>(norm.running_mean, now);
  if (kept != nullptr && kept->second == epsilon) return kept->first;

  const NoGrad no_grad;
  const Variable scale = norm.weight / sqrt(norm.running_variance + epsilon);
  const Variable weight = conv_weight * reshape(scale, {-1, 1, 1, 1});
  const Variable mean = conv_bias ? norm.running_mean - conv_bias : norm.running_mean;
  const Variable bias = norm.bias - mean * scale;
  norm.running_mean.cache() = Cached<Result>{now, {{weight, bias}, epsilon}};
  return {weight, bias};
}

std::optional<float> fixed_slope(const Variable& slope) {
  if (slope.is_pending() || slope.value().size() != 1 || slope.value().dtype() != DType::F32)
    return std::nullopt;
  const Snapshot now({slope});
  if (const auto* kept = find_cached<float>(slope, now)) return *kept;
  if (Recording::active() != nullptr) return std::nullopt;
  const auto value = static_cast<float>(slope.item());
  slope.cache() = Cached<float>{now, value};
  return value;
}

}  // namespace fovea
