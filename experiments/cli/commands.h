// The commands of `fovea`. Each is in the folder commands, with its own options.
#pragma once

#include "experiments/cli/options.h"

namespace fovea::cli {

Command train_command();
Command eval_command();
Command predict_command();
Command embed_command();
Command runs_command();
Command upscale_command();
Command downscale_command();
Command compare_command();
Command dogs_command();
Command experiment_command();
Command fetch_command();
Command summary_command();
Command graph_command();
Command features_command();
Command export_command();
Command bench_command();
Command profile_command();
Command kernels_command();
Command inspect_command();
Command doctor_command();
Command cuda_command();
Command grade_command();

// For those last two, which the small program fovea-cuda has too.
Session start_emulator_session(const CommonOptions& options);
/// Removes what follows `--` in the words of `fovea cuda`.
std::vector<std::string> take_program_arguments(std::vector<std::string>& words);

}  // namespace fovea::cli
