#include "examples/labs/checks/verdict.h"
#include "kernels/copy/copy.h"

namespace fovea::labs {

void run_checks() {
  for (const Shape& shape : {Shape{1, 2, 1, 3}, {1, 3, 4, 5}, {2, 5, 3, 2}}) {
    check("converts " + to_string(shape), [&] {
      const Tensor nchw = Random({1}).normal_tensor(shape);
      const Tensor expected = kernels::permute(nchw, {0, 2, 3, 1});
      return difference(to_channels_last(nchw), expected);
    });
  }
}

}  // namespace fovea::labs
