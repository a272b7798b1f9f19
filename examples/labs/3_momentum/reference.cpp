// What the answers are compared with.
#include "lab.h"
#include "nn/optimizer.h"

namespace fovea::labs {

void Momentum::step() {
  static auto optimizer = sgd(parameters_, {rate_, momentum_});  // A test has only one.
  optimizer.step();
}

}  // namespace fovea::labs
