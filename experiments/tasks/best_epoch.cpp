// A classifier's rows of metrics.csv, and its choice among the epochs.
#include "experiments/classifier_run.h"
#include "kernels/ranks/ranks.h"
#include "models/model_file.h"

namespace fovea {

std::string metrics_header(TaskKind task) {
  if (task == TaskKind::Classification) return kClassifierMetrics;
  std::string header = "epoch,steps,learning_rate,loss,valid_loss";
  for (const Metric& metric : Score(task).metrics()) header += ",valid_" + metric.key;
  return header;
}

std::string metrics_row(const EpochResult& result) {
  const Score valid = result.valid.value_or(Score(result.train.task()));
  std::string row = fmt::format("{},{},{:.6g},{:.9g}", result.epoch, result.steps,
                                result.learning_rate, result.train.loss());
  const bool are_classes = valid.task() == TaskKind::Classification;
  if (are_classes) row += fmt::format(",{:.6g}", result.train.top(1));
  row += result.valid ? fmt::format(",{:.9g}", valid.loss()) : ",";
  const auto add = [&](double value) {
    row += std::isnan(value) ? "," : fmt::format(",{:.6g}", value);
  };
  if (are_classes) {
    add(valid.top(1));
    add(valid.balanced());
  } else {
    for (const Metric& metric : valid.metrics()) add(metric.value);
  }
  return row;
}

bool beats(const Score& challenger, const Score& best) {
  const auto merit = [](const Score& score) {
    const double headline = score.headline().value;
    return std::pair(score.task() == TaskKind::Regression || std::isnan(headline) ? 0 : headline,
                     -score.loss());
  };
  return merit(challenger) > merit(best);
}

bool BestEpoch::note(const EpochResult& result, RunFolder& folder) {
  folder.add_metrics(metrics_header(result.train.task()), metrics_row(result));
  const bool is_best =
      !result.valid || valid.images() == 0 ||
      (by_loss ? result.valid->loss() < valid.loss() : beats(*result.valid, valid));
  if (!is_best) return false;
  epoch = result.epoch;
  valid = result.valid.value_or(Score());
  return true;
}

void BestEpoch::record(const EpochResult& result, const Classifier& classifier, RunFolder& folder) {
  check_weights_are_finite(classifier.network, result.steps);
  if (note(result, folder) && ranks::is_leader())
    save_classifier(folder.path() / kModelFileName, classifier);
}

}  // namespace fovea
