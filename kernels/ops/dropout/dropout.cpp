#include "kernels/ops/dropout/dropout.h"

#include "kernels/example.h"

namespace fovea::kernels {

void DropoutMask::reference() const {
  const DropoutKey key(seed, *counter.data<int64_t>());
  auto* out = mask.data<double>();
  for (int64_t i = 0; i < mask.size(); ++i) out[i] = key.hash(i) < threshold() ? 0 : kept_value();
}

DropoutMask DropoutMask::example(Example& draw) {
  return {draw.pick({0.0F, 0.2F, 0.5F, 0.9F}), draw.bits(),
          Tensor::from<int64_t>({draw.integer(0, 1000)}, {}),
          Example::blank({draw.number() % 5 == 4 ? 20'011 : draw.size(300)})};
}

}  // namespace fovea::kernels
