// What a run and the rate finder both make of a recipe.
#pragma once

#include "experiments/classifier_run.h"

namespace fovea {

FitOptions fit_options(const Recipe& recipe, const Dataset& data);

/// With a lower rate for the pretrained encoder of a new U-Net.
Optimizer optimizer_for(const Recipe& recipe, Classifier& model);

/// Before fine-tuning, trains a new head on as many images as `steps` will see.
void prepare_head(const Recipe& recipe, Classifier& model, const Dataset& data, int64_t steps);

/// Small batches would shock a trained backbone's statistics, so fine-tuning keeps them.
void keep_backbone_statistics(const Recipe& recipe, Classifier& model);

}  // namespace fovea
