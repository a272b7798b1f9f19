// What `fovea train` prints.
#pragma once

#include "experiments/cli/output.h"
#include "experiments/fit.h"
#include "experiments/run_folder.h"
#include "models/classifier.h"

namespace fovea::cli {

/// --out, or else runs/MODEL-DATA, numbered if that is taken and is not to be resumed.
Path folder_for(const TrainOptions& options, const Architecture& architecture);

/// Whether the run goes on from a checkpoint of format 1, and so under that format's defaults.
bool resumes_format_1(const TrainOptions& options, const Architecture& architecture);

std::string title_for(const TrainOptions& options, const Architecture& architecture);

void announce(const Session& session, const TrainOptions& options, const Classifier& model,
              const Dataset& data, int64_t steps);

void announce_ranks(const Session& session, int64_t batch);

void announce_copies(const Session& session, int64_t left_out);

void report_epoch(const Session& session, const EpochResult& epoch);

/// Judges the model as it was saved.
void report_result(const Session& session, const RunFolder& folder, int64_t saved_epoch,
                   Classifier& model, const Dataset& data, int64_t batch_size, Json object);

/// Array formats have no picture files, so one is written for the suggestion.
void suggest_prediction(const Session& session, const RunFolder& folder, const Dataset& data);

}  // namespace fovea::cli
