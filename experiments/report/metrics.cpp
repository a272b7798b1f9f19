#include "experiments/report/metrics.h"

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

}  // namespace fovea
