#include "nn/training/lbfgs.h"

#include <cmath>
#include <deque>
#include <optional>

#include "autograd/ops.h"

namespace fovea {
namespace {

double inner_product(const Variable& a, const Variable& b) { return sum(a * b).item(); }
Variable times(const Variable& x, double factor) { return x * static_cast<float>(factor); }

struct Point {
  Variable x;
  double loss;
  Variable gradient;
};

/// A step, and how the gradient changed along it.
struct Curvature {
  Variable step;
  Variable change;
  double product;
};

/// The two-loop recursion: the gradient, times the inverse Hessian that the history implies.
Variable newton_direction(Variable direction, const std::deque<Curvature>& history) {
  if (history.empty()) return direction;
  std::vector<double> shares(history.size());
  for (size_t i = history.size(); i-- > 0;) {
    shares[i] = inner_product(history[i].step, direction) / history[i].product;
    direction = direction - times(history[i].change, shares[i]);
  }
  const Curvature& last = history.back();
  direction = times(direction, last.product / inner_product(last.change, last.change));
  for (size_t i = 0; i < history.size(); ++i) {
    const double share = inner_product(history[i].change, direction) / history[i].product;
    direction = direction + times(history[i].step, shares[i] - share);
  }
  return direction;
}

/// Halves the step until the loss falls as it should. It gives up where rounding hides the gain.
std::optional<std::pair<Point, double>> search_line(
    const std::function<Point(const Variable&)>& point_at, const Point& from,
    const Variable& direction) {
  constexpr int kMostHalvings = 12;
  const double slope = inner_product(from.gradient, direction);
  for (int halvings = 0; halvings <= kMostHalvings; ++halvings) {
    const double length = std::ldexp(1, -halvings);
    const Point to = point_at(from.x - times(direction, length));
    if (to.loss < from.loss - 1e-4 * length * slope) return std::pair(to, length);
  }
  return std::nullopt;
}

}  // namespace

Tensor minimise_lbfgs(const std::function<Variable(const Variable&)>& loss, const Tensor& start,
                      const LbfgsOptions& options) {
  constexpr size_t kHistory = 8;
  constexpr double kTolerance = 0.01;
  const WithGrad with_grad;
  const auto point_at = [&](const Variable& x) {
    const Variable leaf(x.value(), /*requires_grad=*/true);
    const Variable value = loss(leaf);
    value.backward();
    return Point{x, value.item() + options.penalty / 2 * inner_product(x, x),
                 Variable(leaf.grad()) + times(x, options.penalty)};
  };
  Point now = point_at(start);
  std::deque<Curvature> history;
  for (int64_t step = 0; step < options.most_steps; ++step) {
    // The penalty curves the loss by at least this much, which bounds the distance to its minimum.
    const double distance = std::sqrt(inner_product(now.gradient, now.gradient)) / options.penalty;
    if (distance <= kTolerance * std::sqrt(inner_product(now.x, now.x))) break;
    const auto found = search_line(point_at, now, newton_direction(now.gradient, history));
    if (!found) break;
    const auto& [next, length] = *found;
    Curvature latest{next.x - now.x, next.gradient - now.gradient, 0};
    latest.product = inner_product(latest.step, latest.change);
    if (latest.product > 0) history.push_back(latest);
    if (history.size() > kHistory) history.pop_front();
    now = next;
    if (options.after_step) options.after_step(now.x.value(), length);
  }
  return now.x.value();
}

}  // namespace fovea
