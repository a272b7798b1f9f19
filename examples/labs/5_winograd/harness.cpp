#include <fovea_test.h>

#include "lab.h"

namespace fovea::labs {
namespace {

std::vector<double> entries{0};
int multiplications = 0;

}  // namespace

// It must have no symbols for another file to link to.
class Ledger {
 public:
  [[gnu::always_inline]] static Counted enter(double value) {
    entries.push_back(value);
    return Counted(static_cast<int>(entries.size()) - 1);
  }
  [[gnu::always_inline]] static double value(Counted number) { return entries.at(number.entry_); }
};

Counted Counted::operator+(Counted other) const {
  return Ledger::enter(Ledger::value(*this) + Ledger::value(other));
}
Counted Counted::operator-(Counted other) const {
  return Ledger::enter(Ledger::value(*this) - Ledger::value(other));
}
Counted Counted::operator*(Counted other) const {
  multiplications += 1;
  return Ledger::enter(Ledger::value(*this) * Ledger::value(other));
}

}  // namespace fovea::labs

void run_test(fovea::Test& test) {
  using namespace fovea::labs;
  const std::vector<double> g = test.random<double>(3, -test.argument(0), test.argument(0));
  const std::vector<double> inputs = test.random<double>(4);
  const std::array<double, 4> prepared = prepare_filter({g[0], g[1], g[2]});
  std::array<Counted, 4> d;
  std::array<Counted, 4> filter;
  for (size_t i = 0; i < 4; ++i) {
    d[i] = Ledger::enter(inputs[i]);
    filter[i] = Ledger::enter(prepared[i]);
  }
  const std::array<Counted, 2> y = two_outputs(d, filter);
  test.answer("y", std::array{Ledger::value(y[0]), Ledger::value(y[1])});
  test.measure("multiplications", multiplications);
  // A product can also be made by doubling and adding. All but nine entries are results.
  test.measure("additions", static_cast<double>(entries.size()) - 9 - multiplications);
}
