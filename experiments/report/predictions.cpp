// predictions.csv
#include <cmath>

#include "experiments/report/findings.h"
#include "tensor/error.h"

namespace fovea {
namespace {

std::vector<Column> prediction_columns(const Classifier& model) {
  const TaskKind task = model.targets.task;
  if (task == TaskKind::Classification)
    return {{"label"},   {"prediction"}, {"probability"}, {"label_probability"},
            {"correct"}, {"doubted"}};
  if (task == TaskKind::Segmentation) return {{"mask"}, {"iou"}};
  std::vector<Column> columns;
  if (task == TaskKind::MultiLabel) columns = {{"labels"}, {"predictions"}};
  for (const std::string& name : model.classes) {
    if (task == TaskKind::Regression) columns.push_back({"true " + name});
    columns.push_back({(task == TaskKind::Regression ? "predicted " : "probability of ") + name});
  }
  return columns;
}

/// So that 0.1 is not written with the digits that a float adds to it.
double as_typed(double value) { return std::stod(fmt::to_string(static_cast<float>(value))); }

void add_finding(std::vector<Cell>& row, const Classifier& model, const Sample& sample,
                 const Finding& finding) {
  const TaskKind task = model.targets.task;
  if (task == TaskKind::Segmentation) {
    const double iou = headline_of(finding, task);
    row.insert(row.end(), {sample.mask->file.string(), std::isnan(iou) ? Cell() : Cell(iou)});
  }
  if (task == TaskKind::MultiLabel) {
    row.emplace_back(
        labels_over_half(model.classes, {sample.values.begin(), sample.values.end()}, "|"));
    row.emplace_back(labels_over_half(model.classes, finding.outputs, "|"));
  }
  for (size_t i = 0; i < finding.outputs.size(); ++i) {
    if (task == TaskKind::Regression) row.emplace_back(as_typed(sample.values[i]));
    row.emplace_back(as_typed(finding.outputs[i]));
  }
}

}  // namespace

std::string labels_over_half(const std::vector<std::string>& names,
                             const std::vector<double>& values, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) {
    if (values[i] > 0.5) text.append(text.empty() ? "" : separator).append(names[i]);
  }
  return text;
}

Table predictions_table(const Classifier& model, const std::vector<Judged>& splits) {
  Table table{"predictions", "Predictions", {{"image"}, {"split"}}};
  std::ranges::copy(prediction_columns(model), std::back_inserter(table.columns));
  for (const auto& [split, samples, score] : splits) {
    const std::vector<bool> doubts = doubts_label(score.answers());
    for (size_t i = 0; i < samples.size(); ++i) {
      const Path& file = samples[i].file;
      std::vector<Cell>& row = table.rows.emplace_back();
      row = {file.empty() ? std::to_string(i) : file.string(), split};
      if (!model.targets.are_classes()) {
        add_finding(row, model, samples[i], score.findings()[i]);
        continue;
      }
      const Answer& answer = score.answers()[i];
      row.insert(row.end(), {model.classes[answer.label], model.classes[answer.guess],
                             answer.confidence, answer.label_probability,
                             int64_t{answer.rank == 0 ? 1 : 0}, int64_t{doubts[i] ? 1 : 0}});
    }
  }
  return table;
}

}  // namespace fovea
