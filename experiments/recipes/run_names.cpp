#include "experiments/recipes/run_names.h"

namespace fovea {
namespace {

std::string data_name(const TrainOptions& options) {
  return (absolute(Path(options.data)) / "").lexically_normal().parent_path().filename();
}

Path folder_for(const TrainOptions& options, const Architecture& architecture) {
  if (!options.out.empty()) return options.out;
  const Path usual = Path("runs") / fmt::format("{}-{}", architecture.name, data_name(options));
  return options.resume ? usual : RunFolder::unused_name(usual);
}

}  // namespace

bool resumes_format_1(const TrainOptions& options, const Architecture& architecture) {
  return options.resume && RunFolder::is_of_format_1(folder_for(options, architecture));
}

std::unique_ptr<RunFolder> open_run_folder(const TrainOptions& options,
                                           const Architecture& architecture, Settings settings) {
  return std::make_unique<RunFolder>(
      folder_for(options, architecture),
      RunOptions{
          std::move(settings),
          options.arithmetic.empty() ? describe_arithmetic(options.device) : options.arithmetic,
          options.resume, options.checkpoint_every,
          fmt::format("{} on {}", architecture.name, data_name(options)), options.command});
}

}  // namespace fovea
