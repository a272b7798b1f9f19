#include "experiments/training/run_folder.h"

#include <fmt/ranges.h>

#include <cmath>
#include <regex>

#include "experiments/report/page.h"
#include "kernels/ranks/ranks.h"
#include "models/model_file.h"

namespace fovea {
namespace {

/// A run that failed at its start, as for want of memory, leaves nothing that another could lose.
bool holds_progress(const Path& folder) {
  return exists(folder / kCheckpointFileName) &&
         (exists(folder / kModelFileName) ||
          Checkpoint::load(folder / kCheckpointFileName).steps > 0);
}

/// What a killed run was writing: NAME.DIGITS.partial.
void remove_partial_files(const Path& folder) {
  const std::regex ours(
      R"((checkpoint|model|metrics|report|split|predictions|result|command|step-\d+)\.\w+\.\d+\.partial)");
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
    if (std::regex_match(entry.path().filename().string(), ours)) remove(entry.path());
  }
}

/// Format 1 had no settings for how pictures are read, and gave the width before the height.
Settings in_format_1(Settings settings) {
  for (const char* newer : {"--framing", "the channels", "the value ranges", "--class-weights"})
    settings.erase(newer);
  if (const auto size = settings.find("--image-size"); size != settings.end())
    size->second = std::regex_replace(size->second, std::regex(R"((\d+)x(\d+))"), "$2x$1");
  return settings;
}

/// The first file that a run would write and that is there already, or an empty path.
Path file_in_the_way(const Path& folder) {
  for (const char* name :
       {kReportFileName, kPredictionsFileName, kResultFileName, kCommandFileName}) {
    if (exists(folder / name)) return folder / name;
  }
  const std::regex ours(R"(step-\d+\.png)");
  std::error_code absent;
  for (const Path& file : std::filesystem::directory_iterator(folder / "samples", absent)) {
    if (std::regex_match(file.filename().string(), ours)) return file;
  }
  return {};
}

/// A run that an older Fovea began may have fewer.
std::string cut_to_columns_of(std::string_view table, std::string row) {
  const auto commas = std::ranges::count(table.substr(0, table.find('\n')), ',');
  while (std::ranges::count(row, ',') > commas) row.erase(row.rfind(','));
  return row;
}

}  // namespace

void save_if_it_fails(const std::function<void()>& work,
                      const std::function<void()>& save_checkpoint) {
  std::exception_ptr failure;
  try {
    work();
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  if (ranks::largest(failure ? 1 : 0) == 0) return;
  save_checkpoint();
  if (failure) std::rethrow_exception(failure);
  fail("another rank has failed");
}

void check_ranks_agree(const Settings& settings) {
  const auto check = [](const std::string& name, const std::string& value) {
    const std::string leaders = ranks::from_leader(value);
    if (value != leaders)
      fail("{} must be the same on all ranks: {} here, and {} on the first", name, value, leaders);
  };
  check("the number of settings", std::to_string(settings.size()));
  for (const auto& [name, value] : settings) check(name, value);
}

void check_same_settings(Settings before, Settings now, const Path& folder) {
  for (const auto& [name, value] : before) now.try_emplace(name, "not set");
  std::vector<std::string> changes;
  for (const auto& [name, value] : now) {
    const std::string& old = before.try_emplace(name, "not set").first->second;
    if (old != value) changes.push_back(fmt::format("{}: {} before, {} now", name, old, value));
  }
  if (!changes.empty())
    fail("cannot resume {}, as these have changed: {}", folder.string(), fmt::join(changes, "; "));
}

RunFolder::RunFolder(const Path& path, RunOptions options)
    : path_(ranks::from_leader(path)), options_(std::move(options)) {
  if (ranks::count() > 1) options_.settings["the ranks"] = std::to_string(ranks::count());
  check_ranks_agree(options_.settings);
  if (ranks::is_leader()) claim();
  if (ranks::largest(ranks::is_leader() && holds_progress(path_) ? 1 : 0) > 0) resume();
}

void RunFolder::claim() {
  if (!lock_.emplace(path_).try_lock())
    fail("another run is writing to {}: choose another --out", path_.string());
  check_is_free(path_, options_.resume);
  remove_partial_files(path_);
  remove_partial_files(path_ / "samples");
  had_checkpoint_ = exists(path_ / kCheckpointFileName);
}

void RunFolder::resume() {
  const Checkpoint& checkpoint = resumed_.emplace(Checkpoint::load(path_ / kCheckpointFileName));
  version_ = checkpoint.version;
  if (version_ == 1) options_.settings = in_format_1(options_.settings);
  check_same_settings(checkpoint.settings, options_.settings, path_);
  check_ranks_agree({{"the checkpoint's step", std::to_string(checkpoint.steps)}});
  if (checkpoint.arithmetic != options_.arithmetic) {
    warn("the checkpoint is from {}, and this is {}: the bits may differ from an unbroken run's",
         checkpoint.arithmetic, options_.arithmetic);
  }
  metrics_ = checkpoint.metrics;
}

void RunFolder::check_is_free(const Path& path, bool resume) {
  const bool has_checkpoint = exists(path / kCheckpointFileName);
  if (!resume && holds_progress(path))
    fail("{} already holds a run: add --resume, choose another --out, or remove it", path.string());
  // A run writes its first checkpoint before anything else, so these would be another's.
  if (!has_checkpoint && (exists(path / kModelFileName) || exists(path / kMetricsFileName))) {
    fail("{} already holds a run, with no checkpoint: choose another --out, or remove it",
         path.string());
  }
  if (const Path file = file_in_the_way(path); !has_checkpoint && !file.empty())
    fail("the run would overwrite {}: choose another --out", file.string());
}

bool RunFolder::is_of_format_1(const Path& path) {
  return holds_progress(path) && Checkpoint::load(path / kCheckpointFileName).version == 1;
}

Path RunFolder::unused_name(const Path& wanted) {
  Path candidate = wanted;
  for (int number = 2; exists(candidate); ++number)
    candidate = fmt::format("{}-{}", wanted.string(), number);
  return candidate;
}

void RunFolder::add_file(const std::string& name, const std::string& text) const {
  if (!ranks::is_leader()) return;
  const Path file = path_ / name;
  if (!had_checkpoint_ && exists(file) && read_file(file) != text)
    fail("the run would overwrite {}: choose another --out", file.string());
  write_file(file, {text});
}

bool RunFolder::report_is_due() const { return rows_added_ <= 10 || since_reported_.seconds() > 5; }

void RunFolder::add_metrics(const std::string& header, const std::string& whole_row) {
  if (metrics_.empty()) metrics_ = header + "\n";
  const std::string row = cut_to_columns_of(metrics_, whole_row);
  metrics_ += row + "\n";
  rows_added_ += 1;
  if (!ranks::is_leader()) return;
  const Path file = path_ / kMetricsFileName;
  // Writing it whole also drops the rows that a killed run added after its checkpoint.
  std::error_code absent;
  const bool is_whole =
      rows_added_ > 1 && file_size(file, absent) + row.size() + 1 == metrics_.size();
  if (!is_whole || !(std::ofstream(file, std::ios::app) << row + "\n" << std::flush))
    write_file(file, {metrics_});

  std::map<std::string, double> scalars;
  for (const auto& [name, values] : parse_metrics(fmt::format("{}\n{}", header, row))) {
    if (!std::isnan(values.front())) scalars[name] = values.front();
  }
  const auto step = static_cast<int64_t>(scalars.extract("steps").mapped());
  if (!events_) events_.emplace(path_, step);
  events_->add_scalars(step, scalars);
}

bool RunFolder::checkpoint_is_due(int64_t steps) {
  constexpr double kUsualSeconds = 120;
  if (!signals_) signals_.emplace();
  const bool is_time = options_.checkpoint_every ? steps % *options_.checkpoint_every == 0
                                                 : since_saved_.seconds() > kUsualSeconds;
  return ranks::largest(is_time || StopSignals::received() != 0 ? 1 : 0) > 0;
}

void RunFolder::save(Checkpoint checkpoint) {
  checkpoint.version = version_;
  checkpoint.settings = options_.settings;
  checkpoint.arithmetic = options_.arithmetic;
  checkpoint.metrics = metrics_;
  if (ranks::is_leader()) checkpoint.save(path_ / kCheckpointFileName);
  if (ranks::is_leader() && checkpoint.steps == 0 && !options_.command.empty())
    write_file(path_ / kCommandFileName, {options_.command, "\n"});
  since_saved_ = {};
  if (const int signal = ranks::largest(StopSignals::received())) {
    throw Stopped(fmt::format("Stopped after step {}. To go on, resume the run in {}",
                              checkpoint.steps, path_.string()),
                  signal, checkpoint.steps, path_);
  }
}

}  // namespace fovea
