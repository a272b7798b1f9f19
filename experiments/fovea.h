// All of Fovea's public API, as <fovea/fovea.h>. docs/api.md lists it.
#pragma once

#include "autograd/checks/nan_check.h"
#include "autograd/gradcheck.h"
#include "autograd/graph.h"
#include "autograd/ops.h"
#include "data/bicubic.h"
#include "data/images/depth.h"
#include "data/loader.h"
#include "data/masks.h"
#include "data/prepare.h"
#include "data/quality.h"
#include "data/sets/survey.h"
#include "experiments/classifier_run.h"
#include "experiments/embedding.h"
#include "experiments/fit.h"
#include "experiments/objective.h"
#include "experiments/rate_finder.h"
#include "experiments/recipes.h"
#include "experiments/report/run_report.h"
#include "experiments/studies/paired.h"
#include "experiments/studies/studies.h"
#include "experiments/supervised.h"
#include "experiments/task.h"
#include "experiments/tasks/features.h"
#include "experiments/upscaler_run.h"
#include "kernels/runtime/parallel.h"
#include "models/dog_app.h"
#include "models/grad_cam.h"
#include "models/model_file.h"
#include "models/onnx.h"
#include "models/pretrained.h"
#include "models/unet.h"
#include "nn/dot.h"
#include "nn/hooks.h"
#include "nn/inspection/trace.h"
#include "nn/layers.h"
#include "nn/losses.h"
#include "nn/moving_average.h"
#include "nn/optimizer.h"
#include "nn/schedule.h"
#include "nn/summary.h"
#include "nn/training/gradient_averager.h"
#include "nn/whitening.h"
#include "tensor/error.h"
#include "tensor/memory/recording.h"

// The CMake target defines it, as your program does not lie beside Fovea's weights.
#ifdef FOVEA_WEIGHTS_FOLDER
namespace fovea {
inline const bool kKnowsWeightsFolder = (add_weights_folder(FOVEA_WEIGHTS_FOLDER), true);
}
#endif
