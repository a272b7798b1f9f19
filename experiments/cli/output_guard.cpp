#include "experiments/cli/output_guard.h"

#include <sys/stat.h>

#include "experiments/report/page.h"
#include "experiments/training/run_folder.h"
#include "models/files/foreign_weights.h"
#include "models/model_file.h"

namespace fovea::cli {

OutputGuard::OutputGuard(const Session& session, const std::vector<Path>& inputs)
    : overwrite_(session.overwrite) {
  add(session.tuning_file);
  for (const Path& input : inputs) {
    if (!exists(input)) continue;
    add(input);
    const Path folder = is_directory(input) ? input : input.parent_path();
    for (const char* name : {kModelFileName, kConfigFileName, kCheckpointFileName, kMetricsFileName,
                             kReportFileName, kSplitFileName, kPredictionsFileName})
      add(folder / name);
  }
}

void OutputGuard::add_pictures(const std::vector<Path>& files) {
  for (const Path& file : files) add(file);
}

void OutputGuard::add(const Path& file) {
  struct stat status{};
  if (stat(file.c_str(), &status) == 0) inputs_.emplace(status.st_dev, status.st_ino);
}

bool OutputGuard::is_input(const Path& file) const {
  struct stat status{};
  return stat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         inputs_.contains({status.st_dev, status.st_ino});
}

bool OutputGuard::allows_extra(const Path& output) const {
  if (allows(output, NamedBy::Command)) return true;
  warn("{} is there already, and was not written again: add --overwrite, or choose another --out",
       output.string());
  return false;
}

bool OutputGuard::allows(const Path& output, NamedBy named_by) const {
  // In new/../a.png, the folder `new` may be about to be made.
  const Path file = weakly_canonical(absolute(output));
  if (is_input(file)) return false;
  return named_by == NamedBy::User || overwrite_ || !(exists(file) || is_symlink(output));
}

void OutputGuard::check(const Path& output, NamedBy named_by) const {
  if (allows(output, named_by)) return;
  if (!allows(output, NamedBy::User))
    fail("the result would overwrite {}, which is an input: choose another name for it",
         output.string());
  fail("the result would overwrite {}: choose another --out, or add --overwrite", output.string());
}

}  // namespace fovea::cli
