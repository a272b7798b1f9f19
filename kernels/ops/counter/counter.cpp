#include "kernels/ops/counter/counter.h"

#include "kernels/example.h"

namespace fovea::kernels {
namespace {

// There is too little work here for vectors or threads.
const Row<Increment> row({.name = "plain", .launch = [](const Increment& call, const Context&) {
                            call.reference();
                          }});

}  // namespace

void Increment::reference() const {
  if (unless && *unless.data<int32_t>() != 0) return;
  for (int64_t& counter : std::span(counters.data<int64_t>(), counters.size())) counter += 1;
}

Increment Increment::example(Example& draw) {
  return {draw.uniform_tensor({draw.size(300)}, 0, 1e10).to(DType::I64),
          draw.number() % 3 == 0 ? Tensor() : Tensor::from<int32_t>({draw.number() % 3 - 1}, {})};
}

}  // namespace fovea::kernels
