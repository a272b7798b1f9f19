#pragma once

#include <map>
#include <string>
#include <vector>

namespace fovea {

/// The columns of a run's metrics.csv, by name. An empty cell is NaN.
using Metrics = std::map<std::string, std::vector<double>>;

Metrics parse_metrics(const std::string& csv);

/// Throws unless a metric of the user's can have that name as its column.
void check_metric_name(const std::string& name);

}  // namespace fovea
