#pragma once

#include <string>

#include "kernels/activation.h"
#include "kernels/runtime/precision.h"
#include "tensor/random.h"

namespace fovea::kernels {

/// The random draws behind one numbered example of an op. The same number gives the same call.
class Example : public Random {
 public:
  explicit Example(int number, Precision precision = Precision::Fp32)
      : Random({static_cast<uint64_t>(number)}), number_(number), precision_(precision) {}

  int number() const { return number_; }
  Precision precision() const { return precision_; }
  /// Examples are drawn in F32, and the catalogue then casts their activations to this.
  DType storage() const { return storage_type(precision_); }

  /// For a variant whose threads each move several values: last_axis() then rounds sizes up.
  void use_packs_of(int64_t values) { pack_ = values; }
  int64_t last_axis(int64_t size) const { return round_up(size, pack_); }

  /// Walks through `count` alternatives, so that none is left to chance.
  template <class Enum>
  Enum in_turn(int count) const {
    return static_cast<Enum>(number_ % count);
  }

  /// A size up to `limit`, often one of 1, 3 or the sizes around a tile's edge.
  int64_t size(int64_t limit);

  /// Any but PReLU.
  Activation activation();

  Tensor input(Shape shape) { return normal_tensor(std::move(shape)); }
  /// Values that the example's precision holds exactly, so that rounding them is no error.
  Tensor factor(Shape shape);
  Tensor optional_input(Shape shape) { return coin() ? input(std::move(shape)) : Tensor(); }

  /// Filled with NaN, so that a value the kernel fails to write cannot pass.
  static Tensor blank(Shape shape);
  /// Blank, or holding values to be added to.
  Output output(Shape shape);

 private:
  int number_;
  Precision precision_;
  int64_t pack_ = 1;
};

}  // namespace fovea::kernels
