#include "experiments/report/run_report.h"

#include "data/bicubic.h"
#include "data/images/depth.h"
#include "data/prepare.h"
#include "data/quality.h"
#include "kernels/ranks/ranks.h"
#include "models/classifiers/imagenet.h"

namespace fovea {
namespace {

constexpr size_t kMostClassesInMatrix = 20;
constexpr size_t kPairsShown = 15;
constexpr size_t kMistakesShown = 18;
constexpr int64_t kThumbnailSide = 128;
constexpr size_t kCropsShown = 3;
constexpr int64_t kCropSide = 128;

void add_confusion_matrix(Page& page, const std::vector<std::string>& names, const Score& score) {
  std::vector counts(names.size(), std::vector<int64_t>(names.size()));
  for (const Answer& answer : score.answers()) counts[answer.label][answer.guess] += 1;
  page.heading("Confusion matrix");
  page.paragraph("A row is the true class, and a column the predicted one.");
  page.matrix(names, counts);
}

Table confused_pairs(const std::vector<std::string>& names, const Score& score) {
  std::map<std::pair<int32_t, int32_t>, int64_t> counts;
  for (const Answer& answer : score.answers()) {
    if (answer.guess != answer.label) counts[{answer.label, answer.guess}] += 1;
  }
  std::vector<std::pair<std::pair<int32_t, int32_t>, int64_t>> pairs(counts.begin(), counts.end());
  std::ranges::sort(pairs, {},
                    [](const auto& pair) { return std::pair(-pair.second, pair.first); });
  pairs.resize(std::min(pairs.size(), kPairsShown));
  const std::map<int32_t, Score> classes = score.by_class();
  Table table{"confused",
              "Most confused pairs",
              {{"class", "True class"},
               {"guess", "Taken for"},
               number_column("mistakes", "Images"),
               number_column("images", "Out of")}};
  for (const auto& [pair, count] : pairs) {
    table.rows.push_back(
        {names[pair.first], names[pair.second], count, classes.at(pair.first).images()});
  }
  return table;
}

Image thumbnail(Image image) {
  if (image.is_deep()) image = rescaled(image, full_range(image.depth), Depth::U8);
  if (image.kind != Channels::Colour) image = as_seen(std::move(image));
  const int64_t longest = std::max(image.height, image.width);
  if (longest <= kThumbnailSide) return image;
  const auto side = [&](int64_t old) {
    return std::max<int64_t>(1, old * kThumbnailSide / longest);
  };
  return resize(image, {side(image.height), side(image.width)}, Filter::Bilinear);
}

/// The positions of the mistakes of which the model was surest.
std::vector<size_t> worst_mistakes(const std::vector<Answer>& answers) {
  std::vector<size_t> wrong;
  for (size_t i = 0; i < answers.size(); ++i) {
    if (answers[i].guess != answers[i].label) wrong.push_back(i);
  }
  std::ranges::sort(wrong, {}, [&](size_t i) { return std::pair(-answers[i].confidence, i); });
  wrong.resize(std::min(wrong.size(), kMistakesShown));
  return wrong;
}

std::vector<Picture> crops_of(Upscaler& model, const Sample& photo) {
  const Image original = middle_of(photo.load(), kCropSide, model.scale);
  const Image small = shrink(original, model.scale);
  const auto judged = [&](const std::string& name, const Image& image) {
    const double decibels = psnr(image, original, {.border = model.scale});
    return Picture{image, {name, fmt::format("{:.2f} dB", decibels)}};
  };
  return {judged("bicubic", enlarge(small, model.scale)),
          judged(std::string(model.architecture->name), model.upscale(small)),
          {original, {"original"}}};
}

void finish(Page& page, const RunFolder& folder, const RunStatus& status) {
  add_settings(page, folder.options().settings, folder.options().arithmetic);
  page.save(folder.path() / kReportFileName, status.is_finished);
}

}  // namespace

Line line_of(Metrics metrics, const std::string& name, const std::string& x, const std::string& y,
             double scale) {
  for (double& value : metrics[y]) value *= scale;
  return {name, metrics[x], metrics[y]};
}

std::vector<LineChart> classifier_curves(const Metrics& metrics) {
  return {{"Loss",
           "epoch",
           "cross-entropy",
           {line_of(metrics, "training", "epoch", "loss"),
            line_of(metrics, "validation", "epoch", "valid_loss")}},
          {"Accuracy",
           "epoch",
           "top-1 accuracy, %",
           {line_of(metrics, "training", "epoch", "train_top1", 100),
            line_of(metrics, "validation", "epoch", "valid_top1", 100)}}};
}

void add_mistakes(Page& page, const Classifier& model, const Samples& samples, const Score& score) {
  std::vector<std::string> names(model.classes.size());
  std::ranges::transform(model.classes, names.begin(), readable_name);
  if (names.size() <= kMostClassesInMatrix) {
    add_confusion_matrix(page, names, score);
  } else {
    page.table(confused_pairs(names, score));
  }
  std::vector<Picture> pictures;
  for (const size_t i : worst_mistakes(score.answers())) {
    const Answer& answer = score.answers()[i];
    pictures.push_back(
        {thumbnail(fitted_image(samples[i], model.preprocessing)),
         {names[answer.label],
          fmt::format("taken for {}, {:.0f}%", names[answer.guess], 100 * answer.confidence)}});
  }
  page.heading("Worst mistakes");
  page.paragraph(pictures.empty() ? "There were none." : "Those of which the model was surest.");
  page.gallery(pictures);
}

void add_settings(Page& page, const Settings& settings, const std::string& arithmetic) {
  Table table{"settings", "Settings", {{"name", "Setting"}, {"value", "Value"}}};
  table.rows.push_back({"version and hardware", arithmetic});
  for (const auto& [name, value] : settings)
    table.rows.push_back({name.substr(name.find_first_not_of('-')), value});
  page.table(table);
}

void write_report(const RunFolder& folder, const RunStatus& status) {
  if (!ranks::is_leader()) return;
  const Metrics metrics = folder.metrics();
  const std::string across = metrics.contains("epoch") ? "epoch" : "steps";
  std::vector<LineChart> charts;
  for (const auto& [column, values] : metrics) {
    const std::string name = column.starts_with("valid_") ? column.substr(6) : column;
    if (name == "epoch" || name == "steps" || (name != column && metrics.contains(name))) continue;
    std::string title = name;
    std::ranges::replace(title, '_', ' ');
    charts.insert(name == "loss" ? charts.begin() : charts.end(),
                  {title,
                   across,
                   "",
                   {line_of(metrics, "training", across, name),
                    line_of(metrics, "validation", across, "valid_" + name)}});
  }
  Page page(folder.options().title);
  page.paragraph(status.summary);
  page.charts(charts);
  finish(page, folder, status);
}

void write_report(const RunFolder& folder, const RunStatus& status, const Classifier& model,
                  const Samples& samples, const Score& score) {
  if (!ranks::is_leader()) return;
  Page page(folder.options().title);
  page.paragraph(status.summary);
  page.charts(classifier_curves(folder.metrics()));
  if (score.images() > 0) add_mistakes(page, model, samples, score);
  finish(page, folder, status);
}

void write_report(const RunFolder& folder, const RunStatus& status, Upscaler& model,
                  const Samples& photos) {
  const auto chart = [&](const char* title, const char* axis, const char* line,
                         const char* column) {
    return LineChart{title, "step", axis, {line_of(folder.metrics(), line, "steps", column)}};
  };
  if (!ranks::is_leader()) return;
  Page page(folder.options().title);
  page.paragraph(status.summary);
  page.charts({chart("Loss", "loss", "training", "loss"),
               chart("PSNR", "dB", "held-out photos", "valid_psnr"),
               chart("Discriminator's loss", "cross-entropy", "training", "discriminator_loss")});
  page.heading("Crops");
  for (size_t i = 0; i < std::min(photos.size(), kCropsShown); ++i)
    page.comparison(crops_of(model, photos[i]));
  finish(page, folder, status);
}

}  // namespace fovea
