// What the labs ask you to write. Each is explained in its own file.
#pragma once

#include <array>

#include "autograd/variable.h"

namespace fovea::labs {

Tensor to_channels_last(const Tensor& nchw);

Variable hypotenuse(const Variable& a, const Variable& b);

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

Tensor data_gradient(const Tensor& dy, const Tensor& w, const Shape& input, int64_t stride,
                     int64_t padding);

/// A number that counts its multiplications.
struct Counted {
  friend Counted operator+(Counted a, Counted b) { return {a.value + b.value}; }
  friend Counted operator-(Counted a, Counted b) { return {a.value - b.value}; }
  friend Counted operator*(Counted a, Counted b) {
    multiplications += 1;
    return {a.value * b.value};
  }

  static inline int multiplications = 0;
  double value = 0;
};

std::array<Counted, 4> prepare_filter(const std::array<double, 3>& g);
std::array<Counted, 2> two_outputs(const std::array<Counted, 4>& d,
                                   const std::array<Counted, 4>& filter);

void transpose(const Tensor& in, const Tensor& out);

}  // namespace fovea::labs
