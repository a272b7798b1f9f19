#include "experiments/run_folder.h"

#include <algorithm>
#include <cmath>

#include "data/formats.h"
#include "models/model_file.h"
#include "tensor/error.h"

namespace fovea {
namespace {

constexpr const char* kMetricsFileName = "metrics.csv";
constexpr const char* kSplitFileName = "split.csv";

bool beats(const Score& challenger, const Score& best) {
  return std::pair(challenger.top(1), -challenger.loss()) > std::pair(best.top(1), -best.loss());
}

/// A step's loss comes before its update, so the last update of an epoch is checked only here.
void check_weights_are_finite(const Module& network, int64_t step) {
  const auto is_finite = [](float value) { return std::isfinite(value); };
  for (const auto& [name, parameter] : network.named_parameters()) {
    if (!parameter.requires_grad() || std::ranges::all_of(parameter.value().to_vector(), is_finite))
      continue;
    fail("{} is no longer finite after step {}: try a lower learning rate", name, step);
  }
}

}  // namespace

RunFolder::RunFolder(Path path)
    : path_(std::move(path)),
      lock_(path_),
      metrics_("epoch,steps,learning_rate,loss,train_top1,valid_loss,valid_top1\n") {
  check_is_free(path_);
  if (!lock_.try_lock()) fail("another run is writing to {}: choose another --out", path_.string());
}

void RunFolder::check_is_free(const Path& path) {
  for (const char* name : {kModelFileName, kMetricsFileName}) {
    if (exists(path / name)) {
      fail("{} already holds a run: choose another --out, or remove it", path.string());
    }
  }
}

Path RunFolder::unused_name(const Path& wanted) {
  Path candidate = wanted;
  for (int number = 2; exists(candidate); ++number) {
    candidate = fmt::format("{}-{}", wanted.string(), number);
  }
  return candidate;
}

void RunFolder::save_split(const Dataset& data) const {
  write_labels_file(path_ / kSplitFileName, data);
}

void RunFolder::record(const EpochResult& epoch, const Classifier& classifier) {
  check_weights_are_finite(classifier.network, epoch.steps);
  if (!epoch.valid || !best_ || beats(*epoch.valid, *best_)) {
    save_classifier(path_ / kModelFileName, classifier);
    best_ = epoch.valid;
    saved_epoch_ = epoch.epoch;
  }
  metrics_ += fmt::format("{},{},{:.6g},{:.9g},{:.6g},", epoch.epoch, epoch.steps,
                          epoch.learning_rate, epoch.train.loss(), epoch.train.top(1));
  metrics_ += epoch.valid ? fmt::format("{:.9g},{:.6g}\n", epoch.valid->loss(), epoch.valid->top(1))
                          : ",\n";
  write_file(path_ / kMetricsFileName, {metrics_});
}

}  // namespace fovea
