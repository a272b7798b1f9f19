#include "experiments/report/run_report.h"

#include "data/bicubic.h"
#include "data/quality.h"
#include "experiments/report/result_file.h"
#include "kernels/ranks/ranks.h"

namespace fovea {
namespace {

constexpr size_t kCropsShown = 3;
constexpr int64_t kCropSide = 128;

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

bool is_to_be_written(const RunFolder& folder, const RunStatus& status) {
  return ranks::is_leader() && (status.is_finished || folder.report_is_due());
}

std::string readable_setting_name(const std::string& name) {
  if (name == "the starting tensors") return "starting weights";
  if (name == "the classes") return "outputs";
  return name.substr(name.starts_with("the ") ? 4 : name.find_first_not_of('-'));
}

std::string with_spaces(const std::string& column) {
  std::string title = column;
  std::ranges::replace(title, '_', ' ');
  return title;
}

std::vector<LineChart> curves_of_columns(const Metrics& metrics,
                                         std::string (*title_of)(const std::string&)) {
  const std::string across = metrics.contains("epoch") ? "epoch" : "steps";
  std::vector<LineChart> charts;
  for (const auto& [column, values] : metrics) {
    const std::string name = column.starts_with("valid_") ? column.substr(6) : column;
    if (name == "epoch" || name == "steps" || (name != column && metrics.contains(name))) continue;
    charts.insert(name == "loss" ? charts.begin() : charts.end(),
                  {title_of(name),
                   across,
                   "",
                   {line_of(metrics, "training", across, name),
                    line_of(metrics, "validation", across, "valid_" + name)}});
  }
  return charts;
}

LineChart rate_curve(const Metrics& metrics) {
  return {"Learning rate",
          "step",
          "at the end of each round",
          {line_of(metrics, "rate", "steps", "learning_rate")}};
}

std::vector<LineChart> run_curves(const RunFolder& folder, const Targets& targets) {
  Metrics metrics = folder.metrics();
  const Settings& settings = folder.options().settings;
  if (settings.contains("--optimizer") && settings.at("--optimizer") == "lbfgs")
    metrics.erase("learning_rate");
  if (!targets.are_classes()) return curves_of_columns(metrics, title_of_column);
  std::vector<LineChart> charts = classifier_curves(metrics);
  // Where classes are of one size, it would only hide the plain accuracy's line.
  if (metrics["valid_balanced"] != metrics["valid_top1"])
    charts.back().lines.push_back(
        line_of(metrics, "validation, balanced", "epoch", "valid_balanced", 100));
  charts.push_back(rate_curve(metrics));
  return charts;
}

void finish(Page& page, const RunFolder& folder, const RunStatus& status) {
  add_settings(page, folder.options().settings, folder.options().arithmetic);
  page.save(folder.path() / kReportFileName, status.is_finished);
  folder.note_report();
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

std::string readable_setting(const std::string& value) {
  if (value == "set") return "yes";
  if (value.starts_with("0 with checksum")) return "none";
  // A product such as 3 * 0.00001 has digits that nobody typed.
  char* end = nullptr;
  const double number = std::strtod(value.c_str(), &end);
  return *end == '\0' && value.find('.') != std::string::npos ? fmt::format("{:.8g}", number)
                                                              : value;
}

void add_settings(Page& page, const Settings& settings, const std::string& arithmetic) {
  Table table{"settings", "Settings", {{"name", "Setting"}, {"value", "Value"}}};
  table.rows.push_back({"version and hardware", arithmetic});
  for (const auto& [name, value] : settings)
    table.rows.push_back({readable_setting_name(name), readable_setting(value)});
  page.table(table);
}

void write_report(const RunFolder& folder, const RunStatus& status) {
  if (!is_to_be_written(folder, status)) return;
  Page page(folder.options().title);
  page.paragraph(status.summary);
  page.charts(curves_of_columns(folder.metrics(), with_spaces));
  finish(page, folder, status);
}

void write_report(const RunFolder& folder, const RunStatus& status, Classifier& model,
                  const Dataset& data, const std::vector<Judged>& judged) {
  if (!is_to_be_written(folder, status)) return;
  Page page(folder.options().title);
  page.paragraph(status.summary);
  page.charts(run_curves(folder, model.targets));
  if (!judged.empty())
    add_findings(page, model, judged.front().samples, judged.front().score, data.train);
  if (judged.size() > 1 && model.targets.are_classes())
    add_doubted_labels(page, "Likely wrong labels among the training images", model,
                       judged.back().samples, judged.back().score);
  finish(page, folder, status);
}

void write_report(const RunFolder& folder, const RunStatus& status, Upscaler& model,
                  const Samples& photos) {
  const auto chart = [&](const char* title, const char* axis, const char* line,
                         const char* column) {
    return LineChart{title, "step", axis, {line_of(folder.metrics(), line, "steps", column)}};
  };
  if (!is_to_be_written(folder, status)) return;
  Page page(folder.options().title);
  page.paragraph(status.summary);
  page.charts({chart("Loss", "loss", "training", "loss"),
               chart("PSNR", "dB", "held-out photos", "valid_psnr"),
               chart("Discriminator's loss", "cross-entropy", "training", "discriminator_loss"),
               rate_curve(folder.metrics())});
  page.heading("Crops");
  for (size_t i = 0; i < std::min(photos.size(), kCropsShown); ++i)
    page.comparison(crops_of(model, photos[i]));
  finish(page, folder, status);
}

}  // namespace fovea
