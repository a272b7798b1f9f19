#include "experiments/report/metrics.h"
#include "tensor/error.h"

#include <algorithm>
#include <boost/algorithm/string/split.hpp>
#include <cmath>
#include <sstream>

namespace fovea {

Metrics parse_metrics(const std::string& csv) {
  std::istringstream lines(csv);
  std::vector<std::string> names;
  Metrics metrics;
  for (std::string line; std::getline(lines, line);) {
    std::vector<std::string> cells;
    boost::split(cells, line, [](char letter) { return letter == ','; });
    if (names.empty()) {
      names = cells;
      continue;
    }
    cells.resize(names.size());
    for (size_t i = 0; i < names.size(); ++i)
      metrics[names[i]].push_back(cells[i].empty() ? NAN : std::strtod(cells[i].c_str(), nullptr));
  }
  return metrics;
}

void check_metric_name(const std::string& name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_';
  };
  if (name.empty() || !std::ranges::all_of(name, is_plain))
    fail("a metric cannot be named '{}': use letters, digits and underscores", name);
  if (name == "loss" || name == "steps" || name == "learning_rate")
    fail("a metric cannot be named '{}', as every run has that column", name);
}

}  // namespace fovea
