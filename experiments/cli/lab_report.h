// What `fovea kernels` prints and draws.
#pragma once

#include <map>

#include "experiments/cli/output.h"
#include "experiments/report/bar_chart.h"
#include "experiments/report/roofline_plot.h"
#include "kernels/lab/tuner.h"

namespace fovea::cli {

class LabReport {
 public:
  /// Measures the roofline, and prints it with the machine.
  LabReport(const Session& session, bool is_cold);

  /// The last measurement is the baseline, if it is a vendor's.
  void add(const kernels::Case& tried, kernels::Cost cost,
           const std::vector<kernels::Measurement>& measurements);
  void add_unserved(const kernels::Case& tried, std::string_view variant);
  void add_tuning(const kernels::Case& tried, const kernels::TuningVerdict& verdict);

  /// Prints each variant's totals over the calls that it served. Returns how many checks failed.
  int finish(Json result) const;

  const BarChart& chart() const { return chart_; }
  const RooflinePlot& roofline_plot() const { return plot_; }
  const std::vector<Json>& rows() const { return rows_; }

 private:
  struct Totals {
    int calls = 0;
    double ms = 0;
    int compared = 0;
    double log_ratios = 0;
  };

  void add_row(const kernels::Case& tried, kernels::Cost cost, const kernels::Measurement& measured,
               double baseline_ms);

  void add_to_totals(const kernels::Case& tried, const kernels::Measurement& measured,
                     double ratio);

  Session session_;
  bool is_cold_;
  kernels::Roofline roofline_;
  BarChart chart_;
  RooflinePlot plot_;
  std::vector<Json> rows_;
  Json tuned_ = Json::array();
  std::map<std::string, Totals> totals_;
  Json unserved_ = Json::array();
  int calls_ = 0;
  int failures_ = 0;
};

}  // namespace fovea::cli
