#include "experiments/report/findings.h"

#include <cmath>

#include "data/masks.h"
#include "experiments/objective.h"
#include "models/classifiers/imagenet.h"
#include "nn/summary.h"
#include "tensor/error.h"

namespace fovea {
namespace {

constexpr size_t kMostScatterCharts = 6;

Cell figure_or_blank(double value) { return std::isnan(value) ? Cell() : Cell(value); }

Table error_table(const Classifier& model, const Score& score) {
  Table table{"outputs",
              "Each number",
              {{"name", "Number"},
               {"mae", "Mean absolute error"},
               {"rmse", "Root mean squared error"},
               number_column("r2", "R squared", 3)}};
  table.columns[1].style = table.columns[2].style = Column::Style::Number;
  const std::vector<ErrorSums> sums = score.error_sums();
  const Metric style = score.headline();
  for (size_t i = 0; i < sums.size(); ++i)
    table.rows.push_back({model.classes[i], style.text_of(sums[i].mae()),
                          style.text_of(sums[i].rmse()), figure_or_blank(sums[i].r2())});
  return table;
}

void add_calibration(Page& page, const Score& score) {
  Line found{"the model", {}, {}};
  for (const CalibrationBin& bin : calibration_bins(score.answers())) {
    found.x.push_back(100 * bin.confidence);
    found.y.push_back(100 * bin.accuracy);
  }
  page.heading("Calibration");
  page.paragraph(fmt::format(
      "Answers are grouped by how sure the model was. Below the diagonal, it is too sure. On "
      "average, "
      "its confidence is {:.1f} points from its accuracy. A group of few images can lie anywhere.",
      100 * calibration_error(score.answers())));
  page.charts({{"Accuracy by confidence",
                "confidence, %",
                "accuracy, %",
                {found, {"ideal", {0, 100}, {0, 100}}}}});
}

void add_scatter_charts(Page& page, const Classifier& model, const Samples& samples,
                        const Score& score) {
  std::vector<LineChart> charts;
  for (size_t output = 0; output < std::min(model.classes.size(), kMostScatterCharts); ++output) {
    Line points{"images", {}, {}, /*is_scatter=*/true};
    for (size_t i = 0; i < samples.size(); ++i) {
      points.x.push_back(samples[i].values[output]);
      points.y.push_back(score.findings()[i].outputs[output]);
    }
    const auto [low, high] = std::ranges::minmax(points.x);
    charts.push_back({model.classes[output],
                      "true",
                      "predicted",
                      {points, {"ideal", {low, high}, {low, high}}},
                      Scale::Linear});
  }
  page.heading("Predicted against true");
  page.charts(charts);
}

}  // namespace

std::string describe_score(const Score& score, const std::string& split) {
  if (score.images() == 0) return "";
  const std::map<std::string, std::string> kinds{{"test", "test "},
                                                 {"valid", "validation "},
                                                 {"cross-validation", "cross-validated "},
                                                 {"all", ""}};
  const std::vector<Metric> metrics = score.metrics();
  const Metric& headline = metrics.front();
  const auto [low, high] = score.interval();
  std::string text = fmt::format("On {} {}images, {} is {} (95% interval {} to {})",
                                 with_commas(score.images()), kinds.at(split), headline.name,
                                 headline.text(), headline.text_of(low), headline.text_of(high));
  const bool has_few_classes = score.class_counts().size() <= 5;
  for (const Metric& metric : std::span(metrics).subspan(1)) {
    if (std::isnan(metric.value) || (metric.key == "top5" && has_few_classes)) continue;
    text += fmt::format(", {} {}", metric.name, metric.text());
  }
  return text + fmt::format(", and the loss {:.4f}.", score.loss());
}

Table class_table(const Classifier& model, const Score& score, const Samples& training) {
  if (score.task() == TaskKind::Regression) return error_table(model, score);
  const bool has_masks = score.task() == TaskKind::Segmentation;
  const bool counts_training = !training.empty() && !has_masks;
  Table table{"classes", "Each class", {{"class", "Class"}}};
  if (has_masks) table.columns.push_back({"colour", "Colour"});
  if (counts_training) table.columns.push_back(number_column("training", "Training images"));
  table.columns.insert(table.columns.end(),
                       {number_column("judged", has_masks ? "Judged pixels" : "Judged images"),
                        percent_column("precision", "Precision"),
                        percent_column("recall", "Recall"), percent_column("f1", "F1")});
  if (has_masks) table.columns.push_back(percent_column("iou", "IoU"));
  const std::vector<double> sizes =
      class_sizes(counts_training ? training : Samples(), model.classes.size(), model.targets);
  std::vector<ClassCounts> all = score.class_counts();
  all.resize(model.classes.size());
  for (int64_t label = 0; label < std::ssize(all); ++label) {
    const ClassCounts& counts = all[label];
    if (counts.actual + counts.predicted + sizes[label] == 0) continue;
    std::vector<Cell>& row = table.rows.emplace_back(1, readable_name(model.classes[label]));
    if (has_masks) row.emplace_back(std::string(overlay_colour(label)));
    if (counts_training) row.emplace_back(sizes[label]);
    row.insert(row.end(), {counts.actual, figure_or_blank(counts.precision()),
                           figure_or_blank(counts.recall()), figure_or_blank(counts.f1())});
    if (has_masks) row.push_back(figure_or_blank(counts.iou()));
  }
  return table;
}

void add_findings(Page& page, Classifier& model, const Samples& samples, const Score& score,
                  const Samples& training) {
  page.table(class_table(model, score, training));
  if (score.task() == TaskKind::Regression) add_scatter_charts(page, model, samples, score);
  if (score.task() != TaskKind::Classification)
    return add_worst_findings(page, model, samples, score);
  add_mistakes(page, model, samples, score);
  add_calibration(page, score);
}

}  // namespace fovea
