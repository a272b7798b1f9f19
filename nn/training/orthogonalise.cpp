#include "nn/training/orthogonalise.h"

#include "autograd/ops.h"

namespace fovea {

Tensor orthogonalised(const Tensor& filters, int rounds, float size) {
  const NoGrad no_grad;
  Variable x = filters.reshape({filters.dim(0), -1});
  x = x / (sqrt(sum(square(x))) + 1e-20F);  // Now no singular value is over 1.
  // Each round applies an odd polynomial to the singular values. Jordan's is so steep at 0 that
  // five rounds bring nearly all of them to between 0.7 and 1.2.
  for (int round = 0; round < rounds; ++round) {
    const Variable gram = dense(x, x);
    x = 3.4445F * x + matmul(2.0315F * matmul(gram, gram) - 4.775F * gram, x);
  }
  return (x * size).value().reshape(filters.shape());
}

}  // namespace fovea
