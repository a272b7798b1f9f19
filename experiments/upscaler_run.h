#pragma once

#include "data/loading/crops.h"
#include "experiments/tasks/upscaler_losses.h"
#include "experiments/training/recipe.h"
#include "experiments/training/run_folder.h"
#include "models/upscaler.h"

namespace fovea {

struct UpscalerPlan {
  int64_t steps;
  /// The generator's. A discriminator has Adam at `discriminator_rate`, on the same schedule.
  Recipe recipe;
  CropOptions crops;
  double discriminator_rate = 1e-4;
  int64_t measuring_steps = 0;  ///< After these, the generator's batchnorms keep their statistics.
  int64_t report_every = 250;
  Stored stored = Stored::Exactly;
  /// Whether the saved model is the best on the held-out photos, the one at the start included.
  /// Otherwise it is the latest.
  bool keeps_best = false;
};

struct UpscalerReport {
  int64_t steps = 0;
  double loss = 0;  ///< The means since the report before.
  double discriminator_loss = 0;
  std::optional<double> psnr = {};
};

/// The mean PSNR of photos that are shrunk and then enlarged. `side` limits them to their middles.
double mean_psnr(Upscaler& model, const Samples& photos, int64_t side = INT64_MAX);

/// Trains on prepared photos, with checkpoints, going on from the folder's if it has one. With a
/// discriminator, the two take turns. At each report it saves the model,
/// its metrics, a sample and report.html.
UpscalerReport train_upscaler(
    Upscaler& model, UpscalerLosses& losses, const Dataset& data, const UpscalerPlan& plan,
    RunFolder& folder, const std::function<void(const UpscalerReport&)>& on_report = nullptr);

}  // namespace fovea
