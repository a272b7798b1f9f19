#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "tensor/tensor.h"

namespace fovea {

/// A SplitMix64 stream. Unlike <random>'s distributions,
/// it draws the same numbers with every standard library.
class Random {
 public:
  /// A stream that depends on its keys alone, such as {seed, epoch, sample}, and so not on which
  /// thread draws first.
  Random(std::initializer_list<uint64_t> keys);

  uint64_t bits();
  /// From `low` to `high`, both included.
  int64_t integer(int64_t low, int64_t high);
  double uniform(double low = 0, double high = 1);
  double normal();
  bool coin() { return integer(0, 1) == 1; }

  Tensor uniform_tensor(Shape shape, double low, double high);
  Tensor normal_tensor(Shape shape, double mean = 0, double deviation = 1);

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[integer(0, std::ssize(choices) - 1)];
  }

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (int64_t last = std::ssize(items) - 1; last > 0; --last) {
      std::swap(items[last], items[integer(0, last)]);
    }
  }

 private:
  uint64_t state_ = 0;
};

}  // namespace fovea
