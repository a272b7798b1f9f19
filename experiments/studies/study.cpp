#include "experiments/studies/study.h"

#include <fmt/ranges.h>

#include "data/prepare.h"
#include "data/sets/format_1.h"
#include "data/support/checksum.h"
#include "data/support/text.h"
#include "experiments/report/run_report.h"
#include "experiments/tasks/features.h"
#include "models/model_file.h"

namespace fovea {
namespace {

constexpr const char* kSettingsFileName = "study.safetensors";
constexpr const char* kCopiesSetting = "copies";
constexpr int64_t kRowsInAStage = 512;

NamedTensors with_prefix(const std::string& prefix, const NamedTensors& tensors) {
  NamedTensors renamed;
  for (const auto& [name, tensor] : tensors) renamed[prefix + name] = tensor;
  return renamed;
}

NamedTensors under_prefix(const std::string& prefix, const NamedTensors& tensors) {
  NamedTensors found;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(prefix)) found[name.substr(prefix.size())] = tensor;
  }
  return found;
}

void keep_spread_classes(Dataset& data, int64_t count) {
  const int64_t total = std::ssize(data.classes);
  if (count >= total) return;
  std::vector<std::string> kept;
  std::vector<bool> is_kept(total);
  for (int64_t i = 0; i < count; ++i) {
    kept.push_back(data.classes[i * total / count]);
    is_kept[i * total / count] = true;
  }
  for (Samples* split : {&data.train, &data.valid, &data.test})
    std::erase_if(*split, [&](const Sample& sample) { return !is_kept[sample.label]; });
  data.classes_are_named = true;  // So that they are matched by name, even if that is a number.
  data.adopt_classes(kept);
}

/// Whether the folder holds a study that began with checkpoints of format 1.
bool is_of_format_1(const Path& folder) {
  const Path file = folder / kSettingsFileName;
  return exists(file) && !load_safetensors(file).metadata.contains(kCopiesSetting);
}

void hold_out_missing_splits(Dataset& data, const std::function<void(double fraction)>& hold_out,
                             double valid_fraction) {
  if (data.test.empty()) {
    Samples valid = std::exchange(data.valid, {});
    hold_out(0.2);
    data.test = std::exchange(data.valid, std::move(valid));
  }
  if (data.valid.empty() && valid_fraction > 0) hold_out(valid_fraction);
}

void split_without_copies(Dataset& data, const StudyOptions& options, double valid_fraction) {
  int64_t copies = data.leave_out_copies();
  hold_out_missing_splits(
      data, [&](double share) { data.hold_out_validation(share, options.seed); }, valid_fraction);
  copies += data.leave_out_copies();
  if (copies > 0)
    options.say(fmt::format("Copies of other images, which no score counts: {}", copies));
}

NamedTensors load_stage(const Path& file) {
  try {
    return load_safetensors(file).tensors;
  } catch (const Error& error) {
    fail("{}; remove it, and the run folder of its name if there is one, to do that stage again",
         error.what());
  }
}

/// Of a training run that may have begun.
double share_left(const Path& run) {
  if (!exists(run / kCheckpointFileName)) return 1;
  const Checkpoint checkpoint = Checkpoint::load(run / kCheckpointFileName);
  return 1 - static_cast<double>(checkpoint.steps) / std::stod(checkpoint.settings.at("--steps"));
}

std::string file_name_for(const std::string& title) {
  std::string name = lowercase(title);
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  return name;
}

}  // namespace

Dataset open_study_data(const StudyOptions& options, double valid_fraction) {
  Dataset data = open_dataset(options.data);
  if (!data.targets.are_classes())
    fail("{} is for {}, and the experiment needs classes", options.data,
         to_string(data.targets.task));
  if (data.classes.size() < 2) fail("{} has one class, and needs two or more", options.data);
  if (options.classes) keep_spread_classes(data, *options.classes);
  if (options.limit) data.limit(*options.limit, options.seed);
  const bool is_old = is_of_format_1(options.out);
  if (is_old) format_1::keep_its_images(data);
  for (Samples* split : {&data.train, &data.valid, &data.test})
    drop_unreadable(*split, [](Sample& sample) {
      sample.sign(sample.image ? *sample.image : load_in_srgb(sample.file));
    });
  if (is_old) {
    hold_out_missing_splits(
        data, [&](double share) { format_1::hold_out_validation(data, share, options.seed); },
        valid_fraction);
  } else {
    split_without_copies(data, options, valid_fraction);
  }
  if (data.train.size() < 2 || (data.valid.empty() && valid_fraction > 0) || data.test.size() < 2) {
    fail("{} has too few readable images: {} for training, {} for validation and {} for the test",
         options.data, data.train.size(), data.valid.size(), data.test.size());
  }
  return data;
}

NamedTensors Trained::state() const {
  NamedTensors all = with_prefix("valid/", valid.whole_state());
  all.merge(with_prefix("test/", test.whole_state()));
  all["seconds"] = Tensor::from<double>({seconds}, {});
  for (const auto& [name, values] : metrics)
    all["metrics/" + name] = Tensor::from(values, {std::ssize(values)});
  return all;
}

Trained Trained::from_state(const NamedTensors& state) {
  Trained trained{{},
                  Score::from_state(under_prefix("valid/", state)),
                  Score::from_state(under_prefix("test/", state))};
  for (const auto& [name, values] : under_prefix("metrics/", state))
    trained.metrics[name] = values.to_vector<double>();
  if (state.contains("seconds")) trained.seconds = state.at("seconds").item();
  return trained;
}

Study::Study(std::string title, StudyOptions options, const Dataset& data, Settings settings)
    : title_(std::move(title)),
      options_(std::move(options)),
      settings_(std::move(settings)),
      lock_(options_.out),
      is_of_format_1_(is_of_format_1(options_.out)),
      value_ranges_(is_of_format_1_ ? std::vector<ValueRange>{{0, 65535}}
                                    : survey_images(data.train).value_ranges) {
  if (!is_of_format_1_)
    settings_[kCopiesSetting] =
        data.is_benchmark ? "not looked for in a benchmark" : "left out of the scores";
  settings_.insert(
      {{"the experiment", title_},
       {"--quick", options_.quick ? "set" : "not set"},
       {"--seed", std::to_string(options_.seed)},
       {"--epochs", options_.epochs ? std::to_string(*options_.epochs) : "the default"},
       {"the classes", fmt::format("{}", fmt::join(data.classes, ", "))},
       {"the training images", describe_exactly(data.train)},
       {"the validation images", describe_exactly(data.valid)},
       {"the test images", describe_exactly(data.test)}});
  claim_folder();
  options_.say(fmt::format("{}: {} classes, with {} training, {} validation and {} test images",
                           title_, data.classes.size(), data.train.size(), data.valid.size(),
                           data.test.size()));
}

void Study::adapt(Preprocessing& preprocessing) const {
  preprocessing.value_ranges.assign(
      value_ranges_.begin(),
      value_ranges_.begin() + std::min<int64_t>(std::ssize(value_ranges_), 3));
  if (is_of_format_1_) preprocessing.framing = Framing::Crop;
}

void Study::claim_folder() {
  const Path& folder = options_.out;
  if (!lock_.try_lock())
    fail("another run is writing to {}: choose another --out", folder.string());
  if (exists(folder / kSettingsFileName)) {
    check_same_settings(load_safetensors(folder / kSettingsFileName).metadata, settings_, folder);
    return;
  }
  for (const Path& file : std::filesystem::directory_iterator(folder)) {
    const Path kind = file.extension();
    if (kind == ".html" || kind == ".csv" || kind == ".svg" || file.filename() == "stages")
      fail("the experiment might overwrite {}: choose another --out", file.string());
  }
  save_safetensors(folder / kSettingsFileName, {{}, settings_});
}

Path Study::stage_file(const std::string& name) const {
  return options_.out / "stages" / (name + ".safetensors");
}

void Study::expect(const std::string& stage, std::string_view architecture, int64_t side, Work work,
                   int64_t images) {
  // Only a built-in network can be built again to be timed.
  if (exists(stage_file(stage)) || find_architecture(architecture) == nullptr) return;
  const std::string key = fmt::format("{} {} {}", architecture, side, static_cast<int>(work));
  if (!seconds_per_image_.contains(key)) {
    const int64_t batch = std::min<int64_t>(images, side > 100 ? 4 : 32);
    const Timing timing = time_workload({"", architecture, batch, side, work}, options_.device, 3);
    seconds_per_image_[key] = timing.median_ms / 1000 / static_cast<double>(batch);
  }
  forecast_ +=
      seconds_per_image_[key] * static_cast<double>(images) * share_left(options_.out / stage);
}

void Study::announce_forecast() {
  if (forecast_ == 0) return options_.say("The long stages are done, and are reused.");
  const std::string text = fmt::format("This will take about {}.", format_duration(forecast_));
  options_.say(text + " If it stops, the same command goes on from there.");
  show_progress(text);
}

void Study::show_progress(const std::string& text, const std::vector<LineChart>& charts) const {
  Page page(title_);
  page.paragraph(text);
  page.charts(charts);
  add_settings(page, settings_, options_.arithmetic);
  page.save(options_.out / kReportFileName, /*is_finished=*/false);
}

NamedTensors Study::stage(const std::string& name, const std::function<NamedTensors()>& compute) {
  const Path file = stage_file(name);
  if (exists(file)) return load_stage(file);
  show_progress(fmt::format("Working on {}.", name));
  NamedTensors result = compute();
  create_directories(file.parent_path());
  save_safetensors(file, {result, {}});
  return result;
}

NamedTensors Study::stage_by_rows(const std::string& name, const Samples& samples,
                                  const std::function<NamedTensors(const Samples&)>& compute) {
  const int64_t total = std::ssize(samples);
  NamedTensors whole;
  for (int64_t first = 0; first < total; first += kRowsInAStage) {
    const int64_t end = std::min(first + kRowsInAStage, total);
    const NamedTensors part = stage(fmt::format("{}-{}", name, first), [&] {
      options_.say(fmt::format("{}: images {} to {} of {}", name, first + 1, end, total));
      return compute({samples.begin() + first, samples.begin() + end});
    });
    for (const auto& [key, rows] : part) {
      if (first == 0) whole[key] = Tensor::empty({total, rows.dim(1)}, Device::Cpu, rows.dtype());
      whole.at(key).rows(first, end - first).copy_from(rows);
    }
  }
  return whole;
}

Trained Study::train(const std::string& name, Classifier& model, Dataset data,
                     const Recipe& recipe) {
  Trained trained =
      Trained::from_state(stage(name, [&] { return run(name, model, data, recipe).state(); }));
  // With the result kept, nothing will resume from it, and it is three times the model's size.
  remove(options_.out / name / kCheckpointFileName);
  return trained;
}

std::optional<Trained> Study::finished(const std::string& name) const {
  if (!exists(stage_file(name))) return std::nullopt;
  return Trained::from_state(load_stage(stage_file(name)));
}

Trained Study::run(const std::string& name, Classifier& model, Dataset& data,
                   const Recipe& recipe) {
  if (recipe.regime == Regime::HeadOnly) model.freeze_backbone();
  model.network.to(options_.device);
  // Features take the place of the images, which then need not stay in memory.
  prepare_images(data, model.preprocessing, recipe.reuses_features() ? 0 : image_cache_bytes());
  if (recipe.reuses_features()) {
    const auto features = [&](const Samples& part) {
      return NamedTensors{{"features", feature_rows(model, part)}};
    };
    for (const auto& [split, samples] :
         {std::pair("-train", &data.train), {"-valid", &data.valid}, {"-test", &data.test}})
      *samples = with_rows(*samples, stage_by_rows(name + split, *samples, features)["features"]);
  }
  RunFolder folder(options_.out / name,
                   {.settings = settings_of(model, data, recipe, recipe.regime != Regime::Whole),
                    .arithmetic = options_.arithmetic,
                    .resume = true,
                    .title = fmt::format("{}: {}", title_, name)});
  double seconds = 0;
  double timed_epochs = 0;
  const ClassifierResult result =
      train_classifier(model, data, recipe, folder, [&](const EpochResult& epoch) {
        seconds += epoch.seconds;
        timed_epochs += 1;
        const std::string text =
            fmt::format("{}, epoch {}: loss {:.4f}; {} accuracy {:.1f}%", name, epoch.epoch,
                        epoch.train.loss(), epoch.valid ? "validation" : "training",
                        100 * epoch.valid.value_or(epoch.train).top(1));
        options_.say(text);
        show_progress(text, classifier_curves(folder.metrics()));
      });
  return {folder.metrics(), result.saved.valid,
          judge_saved_model(folder, result.saved.epoch, model, data, recipe.batch()),
          seconds * static_cast<double>(result.last.epoch) / std::max(timed_epochs, 1.0)};
}

void Study::finish(const std::vector<Table>& tables, const std::vector<LineChart>& charts,
                   const std::function<void(Page&)>& more) {
  Page page(title_);
  if (options_.quick)
    page.paragraph("This is the quick form, whose figures show only that all works.");
  for (const Table& table : tables) {
    page.table(table);
    write_file(options_.out / (table.key + ".csv"), {to_csv(table)});
  }
  page.heading("Curves");
  page.charts(charts);
  for (const LineChart& chart : charts)
    write_file(options_.out / (file_name_for(chart.title) + ".svg"), {to_svg(chart)});
  more(page);
  add_settings(page, settings_, options_.arithmetic);
  page.save(options_.out / kReportFileName, /*is_finished=*/true);
}

Samples with_rows(Samples samples, const Tensor& features) {
  for (int64_t i = 0; i < std::ssize(samples); ++i) samples[i].features = features.rows(i, 1);
  return samples;
}

Tensor feature_rows(Classifier& model, const Samples& samples) {
  const Samples done = with_features(model, samples);
  Tensor rows = Tensor::empty({std::ssize(done), done.front().features.dim(1)});
  for (int64_t i = 0; i < std::ssize(done); ++i) rows.rows(i, 1).copy_from(done[i].features);
  return rows;
}

}  // namespace fovea
