// What `fovea kernels` prints and draws.
#pragma once

#include <map>

#include "experiments/cli/output.h"
#include "experiments/report/bar_chart.h"
#include "kernels/lab/measure.h"

namespace fovea::cli {

class LabReport {
 public:
  /// Measures the roofline, and prints it with the machine.
  explicit LabReport(const Session& session);

  /// The last measurement is the baseline, if it is a vendor's.
  void add(const kernels::Case& tried, kernels::Cost cost,
           const std::vector<kernels::Measurement>& measurements);
  void add_unserved(const kernels::Case& tried, std::string_view variant);

  /// Prints each variant's totals over the calls that it served. Returns how many checks failed.
  int finish(Json result) const;

  const BarChart& chart() const { return chart_; }

 private:
  struct Totals {
    int calls = 0;
    double ms = 0;
    int compared = 0;
    double log_ratios = 0;
  };

  void add_row(const kernels::Case& tried, kernels::Cost cost, const kernels::Measurement& measured,
               double baseline_ms);

  Session session_;
  kernels::Roofline roofline_;
  BarChart chart_;
  std::map<std::string, Totals> totals_;
  Json unserved_ = Json::array();
  int calls_ = 0;
  int failures_ = 0;
};

}  // namespace fovea::cli
