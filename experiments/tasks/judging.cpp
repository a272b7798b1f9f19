// The last word on a classifier's run: on its held-out images, or by cross-validation.
#include "experiments/classifier_run.h"
#include "experiments/report/findings.h"
#include "experiments/report/result_file.h"
#include "experiments/report/run_report.h"
#include "models/model_file.h"
#include "nn/training/gradient_averager.h"

namespace fovea {

std::string judged_split(const Dataset& data, const CrossValidation& cross_validation) {
  if (!data.test.empty()) return "test";
  if (!data.valid.empty()) return "valid";
  return cross_validation.rows.empty() ? "" : "cross-validation";
}

Score judge_saved_model(const RunFolder& folder, int64_t saved_epoch, Classifier& saved,
                        const Dataset& data, int64_t batch_size, const Judging& judging) {
  if (ranks::is_leader()) load_weights(folder.path(), saved.network);
  copy_from_leader(saved.network);
  std::vector<Judged> all;
  if (const Samples& unseen = data.test.empty() ? data.valid : data.test; !unseen.empty()) {
    all.push_back(
        {judged_split(data, {}), unseen,
         evaluate(unseen.front().features ? saved.head() : saved.network, unseen,
                  saved.preprocessing, std::min(batch_size, inference_batch(saved.preprocessing)),
                  judging.views, data.targets)});
  }
  const CrossValidation& folds = judging.cross_validation;
  if (!folds.rows.empty())
    all.push_back({"cross-validation", folds.samples(data.train), folds.score});
  const Judged first = all.empty() ? Judged() : all.front();
  if (!ranks::is_leader()) return first.score;

  std::string summary =
      "Finished. " + (judging.remark.empty()
                          ? fmt::format("The saved model is that of epoch {}.", saved_epoch)
                          : judging.remark);
  for (const Judged& judged : all) summary += " " + describe_score(judged.score, judged.split);
  write_report(folder, {summary, /*is_finished=*/true}, saved, data, all);
  if (!all.empty())
    write_file(folder.path() / kPredictionsFileName, {to_csv(predictions_table(saved, all))});
  save_result(folder, first.split, first.score);
  return first.score;
}

CrossValidation train_folds(const std::function<Classifier()>& fresh_start, const Dataset& data,
                            const Recipe& recipe, int folds, const RunFolder& folder, int views,
                            const std::function<void(int64_t fold, const Score&)>& after_fold) {
  Dataset whole = data;
  CrossValidation result;
  for (const std::vector<int64_t>& rows :
       rows_of_folds(whole, folds, recipe.seed, fresh_start().trained_on)) {
    // The fold is a test split, so that it plays no part in choosing the epoch.
    Dataset part = whole;
    part.train = part.test = {};
    for (int64_t row = 0; row < std::ssize(whole.train); ++row)
      (std::ranges::binary_search(rows, row) ? part.test : part.train).push_back(whole.train[row]);
    Classifier model = fresh_start();
    const int64_t fold = ++result.folds;
    RunOptions options = folder.options();
    options.settings =
        settings_of(model, part, recipe, options.settings.contains("the starting tensors"));
    options.resume = true;
    options.title += fmt::format(", fold {}", fold);
    RunFolder inner(folder.path() / fmt::format("fold-{}", fold), options);
    const int64_t epoch = train_classifier(model, part, recipe, inner).saved.epoch;
    const Score score = judge_saved_model(inner, epoch, model, part, recipe.batch(), {views});
    result.rows.insert(result.rows.end(), rows.begin(), rows.end());
    result.score.append(score);
    if (after_fold) after_fold(fold, score);
  }
  return result;
}

}  // namespace fovea
