#include "nn/hooks.h"
#include "nn/layers.h"

namespace fovea {
namespace {

/// The parts that have yet to run.
class Remaining {
 public:
  Remaining(const Sequential& parts, size_t end) : parts_(parts), end_(end) {}

  /// Takes the next part if it is a Layer, and otherwise gives null.
  template <class Layer>
  Layer* take() {
    Layer* layer = next_ < end_ ? dynamic_cast<Layer*>(&parts_.part(next_)) : nullptr;
    if (layer != nullptr) ++next_;
    return layer;
  }

  Variable take_slope() {
    const PRelu* prelu = take<PRelu>();
    return prelu != nullptr ? prelu->weight : Variable();
  }

 private:
  const Sequential& parts_;
  size_t end_;
  size_t next_ = 0;
};

Variable run_fused(Module& part, Remaining& remaining, const Variable& x) {
  if (const auto* shuffle = dynamic_cast<PixelShuffle*>(&part))
    return shuffle->with_prelu(x, remaining.take_slope());
  auto* conv = dynamic_cast<Conv2d*>(&part);
  if (conv == nullptr) return part(x);
  if (auto* norm = remaining.take<BatchNorm>())
    return norm->after(*conv, x, {}, remaining.take_slope());
  if (auto* pool = remaining.take<MaxPool>()) return conv->before_max_pool(*pool, x);
  return part(x);
}

}  // namespace

Variable Sequential::run_first(size_t count, const Variable& x) const {
  Remaining remaining(*this, count);
  Variable y = x;
  while (auto* part = remaining.take<Module>())
    y = layers_may_merge() ? run_fused(*part, remaining, y) : (*part)(y);
  return y;
}

}  // namespace fovea
