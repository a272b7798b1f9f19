// Ops that give or take positions along the middle axis of an [outer, length, inner] tensor.
#pragma once

#include <cmath>

#include "kernels/op.h"

namespace fovea::kernels {

/// The first of equal values wins, and a NaN beats any number.
struct ArgMax {
  static constexpr const char* kName = "argmax";

  template <class T>
  FOVEA_HOST_DEVICE static int32_t of_column(const T* first, int64_t length, int64_t stride) {
    int32_t winner = 0;
    T best = *first;
    for (int32_t i = 1; i < length; ++i) {
      const T value = first[i * stride];
      if (value <= best || best != best) continue;  // NOLINT(*-redundant-expression)
      best = value;
      winner = i;
    }
    return winner;
  }

  Tensor x;
  Tensor positions;  ///< I32, [outer, inner].

  Operands operands() { return {{&x}, {&positions}}; }
  void reference() const;
  static ArgMax example(Example& draw);
};

/// y[o, k, i] = x[o, position(o, k, i), i]. The gradient adds dy back at the same places.
struct Gather {
  static constexpr const char* kName = "gather_values";

  bool is_gradient;
  Tensor from;
  Tensor positions;  ///< I32. Shaped as y, or a list with one for each k.
  Output to;

  Operands operands() { return {{&from, &positions}, {&to.tensor}}; }
  void reference() const;
  static Gather example(Example& draw);
};

/// A Gather as a kernel sees it. A negative position counts from the end. A GPU cannot stop at one
/// that is out of range, so that gives NaN, and no gradient.
template <class T>
struct PositionView {
  explicit PositionView(const Gather& call)
      : from(call.from.data<T>()),
        positions(call.positions.data<int32_t>()),
        to(call.to),
        is_list(call.positions.rank() == 1),
        outer(call.from.dim(0)),
        length((call.is_gradient ? call.to.tensor : call.from).dim(1)),
        count((call.is_gradient ? call.from : call.to.tensor).dim(1)),
        inner(call.from.dim(2)) {}

  /// The index in x of y[o, k, i], or -1.
  FOVEA_HOST_DEVICE int64_t source(int64_t o, int64_t k, int64_t i) const {
    const int64_t given = positions[is_list ? k : (o * count + k) * inner + i];
    const int64_t position = given < 0 ? given + length : given;
    return position >= 0 && position < length ? (o * length + position) * inner + i : -1;
  }

  FOVEA_HOST_DEVICE void gather(int64_t o, int64_t k, int64_t i) const {
    const int64_t at = source(o, k, i);
    to.store((o * count + k) * inner + i, at < 0 ? static_cast<T>(NAN) : from[at]);
  }

  /// One caller adds all of a column's terms, in order, so no atomics are needed.
  FOVEA_HOST_DEVICE void scatter(int64_t o, int64_t i) const {
    for (int64_t j = 0; j < length && !to.accumulate; ++j)
      to.data[(o * length + j) * inner + i] = 0;
    for (int64_t k = 0; k < count; ++k) {
      if (const int64_t at = source(o, k, i); at >= 0)
        to.data[at] += from[(o * count + k) * inner + i];
    }
  }

  const T* from;
  const int32_t* positions;
  OutputView<T> to;
  bool is_list;
  int64_t outer;
  int64_t length;
  int64_t count;
  int64_t inner;
};

}  // namespace fovea::kernels
