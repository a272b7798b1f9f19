// What a model made of some judged images, for a run's report and for that of `eval`.
#pragma once

#include "experiments/report/page.h"
#include "experiments/score.h"
#include "models/classifier.h"

namespace fovea {

struct Judged {
  std::string split;  ///< "test", "valid", "all" or "cross-validation".
  Samples samples;
  Score score;  ///< From evaluating them.
};

// ---- findings.cpp

/// A sentence with the headline and its interval, and the other metrics. Empty for an empty score.
std::string describe_score(const Score& score, const std::string& split);

/// A row for each class, label or number that was met. It counts the `training` images too, if
/// given.
Table class_table(const Classifier& model, const Score& score, const Samples& training = {});

/// That table, the charts that suit the task, and the mistakes.
void add_findings(Page& page, Classifier& model, const Samples& samples, const Score& score,
                  const Samples& training = {});

// ---- mistakes.cpp

/// What a classifier confuses, and as pictures with their files' names, its worst mistakes and the
/// labels that it doubts.
void add_mistakes(Page& page, const Classifier& model, const Samples& samples, const Score& score);
void add_doubted_labels(Page& page, const std::string& heading, const Classifier& model,
                        const Samples& samples, const Score& score);
/// For the other tasks. A U-Net is run again to draw its masks.
void add_worst_findings(Page& page, Classifier& model, const Samples& samples, const Score& score);

// ---- predictions.cpp

/// A row for each image.
Table predictions_table(const Classifier& model, const std::vector<Judged>& splits);

/// The labels whose value is over a half, with `separator` between.
std::string labels_over_half(const std::vector<std::string>& names,
                             const std::vector<double>& values, std::string_view separator);

}  // namespace fovea
