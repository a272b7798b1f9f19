#include "data/sets/run_outputs.h"

#include <algorithm>
#include <regex>

#include "data/sets/listing.h"
#include "data/support/text.h"

namespace fovea {
namespace {

constexpr std::string_view kSplitTableStart = "file,label,split\n\"";
constexpr std::string_view kOtherSplitTableStart = "file,split,\"";  // Of the other tasks.
constexpr std::string_view kClassifierMetricsStart = "epoch,steps,learning_rate,loss,";
constexpr std::string_view kUpscalerMetricsStart = "steps,learning_rate,loss,";

bool is_file(const Path& path) {
  std::error_code ignored;
  return is_regular_file(path, ignored);
}

bool starts_with(const Path& file, std::string_view start) {
  std::string bytes(start.size(), '\0');
  return is_file(file) && std::ifstream(file).read(bytes.data(), std::ssize(bytes)) &&
         bytes == start;
}

bool is_metrics_table(const Path& file) {
  return starts_with(file, kClassifierMetricsStart) || starts_with(file, kUpscalerMetricsStart);
}

bool is_experiment(const Path& folder) { return is_file(folder / "study.safetensors"); }

bool was_trained_in(const Path& folder) {
  return is_file(folder / "checkpoint.safetensors") || is_experiment(folder) ||
         is_metrics_table(folder / "metrics.csv");
}

/// A model or a split alone may have been copied there, so they prove less.
bool has_run_files(const Path& folder) {
  return was_trained_in(folder) || is_file(folder / "model.safetensors") ||
         is_split_table(folder / "split.csv");
}

/// Whether a run's folder may also be where its images are.
bool is_own_data(const Path& folder) {
  if (folder.filename() == "train" || folder.filename() == "images") return true;
  if (!is_split_table(folder / "split.csv")) return false;
  std::ifstream table(folder / "split.csv");
  for (std::string row; std::getline(table, row);) {
    if (row.starts_with('"') && !row.starts_with("\"../") && !row.starts_with("\"/")) return true;
  }
  return false;
}

/// Whether the command `features` drew its pictures there.
bool holds_features(const Path& folder) {
  if (!is_file(folder / "filters.png")) return false;
  std::error_code ignored;
  return std::ranges::any_of(
      std::filesystem::directory_iterator(folder, ignored),
      [](const Path& file) { return file.filename().string().starts_with("maps-"); });
}

bool is_run_file(const Path& file) {
  static const std::regex sample(R"(step-\d{7,}\.png)");
  const std::string name = file.filename();
  if (name == "split.csv") return is_split_table(file);
  if (name == "metrics.csv") return is_metrics_table(file);
  if (name == "sample.png") {
    // Only a classifier whose images have no files writes one.
    const Path folder = file.parent_path();
    return starts_with(folder / "metrics.csv", kClassifierMetricsStart) &&
           !is_split_table(folder / "split.csv");
  }
  if (name.starts_with("step-") && std::regex_match(name, sample)) {
    const Path folder = full_path(file).parent_path();
    return folder.filename() == "samples" && has_run_files(folder.parent_path());
  }
  if (name == "filters.png" || name == "grad-cam.png" || name.starts_with("maps-"))
    return holds_features(file.parent_path());
  if (name.ends_with(".csv")) return name != "labels.csv" && is_experiment(file.parent_path());
  return name.ends_with(".partial") ||
         (name.starts_with("events.out.") && name.ends_with(".fovea"));
}

/// In rising order: a folder's contents are the greatest of its entries'.
enum class Contents : uint8_t { Nothing, Runs, Data };

Contents contents_of(const Path& folder, int depth);

Contents contents_of_entry(const std::filesystem::directory_entry& entry, int depth) {
  std::error_code ignored;
  if (is_hidden(entry)) return Contents::Nothing;
  if (entry.is_directory(ignored)) return contents_of(entry, depth + 1);
  if (is_run_file(entry)) return Contents::Runs;
  const bool is_data = has_image_extension(entry) || lowercase(entry.path().extension()) == ".csv";
  return is_data ? Contents::Data : Contents::Nothing;
}

Contents contents_of(const Path& folder, int depth) {
  constexpr int kDeepest = 6;  // Links may go round in a circle.
  if (depth > kDeepest) return Contents::Data;
  if (was_trained_in(folder) && !is_own_data(folder)) return Contents::Runs;
  const bool is_for_runs = folder.filename() == "runs" || has_run_files(folder) ||
                           (folder.filename() == "stages" && is_experiment(folder.parent_path()));
  Contents contents = is_for_runs ? Contents::Runs : Contents::Nothing;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    contents = std::max(contents, contents_of_entry(entry, depth));
    if (contents == Contents::Data) break;
  }
  return contents;
}

}  // namespace

bool is_run_output(const Path& entry) {
  if (is_run_file(entry)) return true;
  std::error_code ignored;
  return !has_image_extension(entry) && is_directory(entry, ignored) &&
         contents_of(entry, 0) == Contents::Runs;
}

bool is_split_table(const Path& file) {
  return file.filename() == "split.csv" &&
         (starts_with(file, kSplitTableStart) || starts_with(file, kOtherSplitTableStart));
}

}  // namespace fovea
