#pragma once

#include "autograd/variable.h"

namespace fovea::labs {

class Momentum {
 public:
  Momentum(std::vector<Variable> parameters, float rate, float momentum)
      : parameters_(std::move(parameters)), rate_(rate), momentum_(momentum) {}

  void step();

 private:
  std::vector<Variable> parameters_;
  float rate_;
  float momentum_;
  std::vector<std::vector<float>> velocities_;  ///< Empty at first.
};

}  // namespace fovea::labs
