#pragma once

#include <array>

namespace fovea::labs {

/// A number that you can add, subtract and multiply, but neither read nor make. So every
/// multiplication is counted.
class Counted {
 public:
  Counted() = default;  ///< Zero.

  Counted operator+(Counted other) const;
  Counted operator-(Counted other) const;
  Counted operator*(Counted other) const;
  Counted operator-() const { return Counted() - *this; }

 private:
  friend class Ledger;
  explicit Counted(int entry) : entry_(entry) {}

  int entry_ = 0;  ///< Of a table that only the harness has.
};

std::array<double, 4> prepare_filter(const std::array<double, 3>& g);
std::array<Counted, 2> two_outputs(const std::array<Counted, 4>& d,
                                   const std::array<Counted, 4>& filter);

}  // namespace fovea::labs
