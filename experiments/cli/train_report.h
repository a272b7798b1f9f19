// What `fovea train` prints.
#pragma once

#include "experiments/cli/output.h"
#include "experiments/recipes.h"

namespace fovea::cli {

void announce(const Session& session, const std::string& data_name, const ClassifierSetup& setup);
void announce(const Session& session, const UpscalerSetup& setup);

void announce_ranks(const Session& session, int64_t batch);

void announce_copies(const Session& session, int64_t left_out);

void report_epoch(const Session& session, const EpochResult& epoch);

/// Judges the model as it was saved.
void report_result(const Session& session, ClassifierSetup& setup, int64_t saved_epoch,
                   const Judging& judging, Json object);

/// Array formats have no picture files, so one is written for the suggestion.
void suggest_prediction(const Session& session, const RunFolder& folder, const Dataset& data);

void report_progress(const Session& session, bool is_gan, const UpscalerReport& now);

/// Judges the upscaler as it was saved.
void report_saved_model(const Session& session, const RunFolder& run, const Dataset& data,
                        Json object);

}  // namespace fovea::cli
