// The parts of a report that show where a model went wrong.
#include <numeric>

#include "data/images/depth.h"
#include "data/masks.h"
#include "data/prepare.h"
#include "data/sets/listing.h"
#include "experiments/report/findings.h"
#include "models/classifiers/imagenet.h"
#include "tensor/error.h"

namespace fovea {
namespace {

constexpr size_t kMostClassesInMatrix = 20;
constexpr size_t kPairsShown = 15;
constexpr size_t kMistakesShown = 18;
constexpr size_t kMasksShown = 6;
constexpr int64_t kThumbnailSide = 128;
constexpr int64_t kMaskSide = 256;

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

Image thumbnail(Image image, int64_t most = kThumbnailSide) {
  if (image.is_deep()) image = rescaled(image, full_range(image.depth), Depth::U8);
  if (image.kind != Channels::Colour) image = as_seen(std::move(image));
  const int64_t longest = std::max(image.height, image.width);
  if (longest <= most) return image;
  const auto side = [&](int64_t old) { return std::max<int64_t>(1, old * most / longest); };
  return resize(image, {side(image.height), side(image.width)}, Filter::Bilinear);
}

/// With its folder, which is often its class. A report holds no whole paths.
std::string short_name(const Samples& samples, size_t i) {
  const Path& file = samples[i].file;
  if (file.empty()) return fmt::format("image {}", i);
  return printable((full_path(file).parent_path().filename() / file.filename()).native());
}

/// The positions of the worst few, leaving out those whose badness is not above zero.
std::vector<size_t> worst_of(const std::vector<double>& badness, size_t count) {
  std::vector<size_t> worst;
  for (size_t i = 0; i < badness.size(); ++i) {
    if (badness[i] > 0) worst.push_back(i);
  }
  std::ranges::sort(worst, {}, [&](size_t i) { return std::pair(-badness[i], i); });
  worst.resize(std::min(worst.size(), count));
  return worst;
}

/// The mistakes whose labels are doubted, or else the others, surest first.
std::vector<Picture> pictures_of_mistakes(const Classifier& model, const Samples& samples,
                                          const Score& score, bool doubted) {
  const std::vector<Answer>& answers = score.answers();
  const std::vector<bool> doubts = doubts_label(answers);
  std::vector<double> badness(answers.size());
  for (size_t i = 0; i < answers.size(); ++i) {
    const Answer& answer = answers[i];
    if (answer.guess != answer.label && doubts[i] == doubted)
      badness[i] =
          doubted ? answer.confidence / (answer.label_probability + 1e-30) : answer.confidence;
  }
  std::vector<Picture> pictures;
  for (const size_t i : worst_of(badness, kMistakesShown)) {
    pictures.push_back(
        {thumbnail(fitted_image(samples[i], model.preprocessing)),
         {readable_name(model.classes[answers[i].label]),
          fmt::format("taken for {}, {:.0f}%", readable_name(model.classes[answers[i].guess]),
                      100 * answers[i].confidence)},
         short_name(samples, i)});
  }
  return pictures;
}

double badness_of(const Finding& finding, const Sample& sample, const Targets& targets) {
  if (targets.task == TaskKind::Segmentation) return 1 - headline_of(finding, targets.task);
  double worst = 0;
  for (size_t i = 0; i < finding.outputs.size(); ++i) {
    const double unit = targets.deviation.empty() ? 1 : targets.deviation[i];
    worst = std::max(worst, std::abs(finding.outputs[i] - sample.values[i]) / unit);
  }
  return targets.task == TaskKind::MultiLabel ? worst - 0.5 : worst;
}

std::string values_text(const Classifier& model, const std::vector<double>& values) {
  if (model.targets.task == TaskKind::MultiLabel) {
    const std::string labels = labels_over_half(model.classes, values, ", ");
    return labels.empty() ? "no label" : labels;
  }
  std::string text;
  for (const double value : values)
    text += (text.empty() ? "" : ", ") + Metric{.is_fraction = false}.text_of(value);
  return text;
}

std::vector<Picture> masks_side_by_side(Classifier& model, const Samples& samples, size_t i,
                                        double iou) {
  const Image fitted = fitted_image(samples[i], model.preprocessing);
  const Image picture = with_channels(thumbnail(fitted, kMaskSide), 3);
  const Size2 size(picture.height, picture.width);
  const Image truth = resize_mask(load_mask(samples[i].mask->file, model.targets.masks), size);
  return {{picture, {}, short_name(samples, i)},
          {overlay_mask(picture, truth), {"true"}},
          {overlay_mask(picture, model.mask_for(model.logits(samples[i].file), size)),
           {fmt::format("predicted, IoU {:.0f}%", 100 * iou)}}};
}

}  // namespace

void add_doubted_labels(Page& page, const std::string& heading, const Classifier& model,
                        const Samples& samples, const Score& score) {
  const std::vector<Picture> pictures =
      pictures_of_mistakes(model, samples, score, /*doubted=*/true);
  page.heading(heading);
  page.paragraph(pictures.empty() ? "The model doubts none."
                                  : "The model was not trained on these, and is sure of another "
                                    "class. Either it or the label is wrong, so look at each.");
  page.gallery(pictures);
}

void add_mistakes(Page& page, const Classifier& model, const Samples& samples, const Score& score) {
  std::vector<std::string> names(model.classes.size());
  std::ranges::transform(model.classes, names.begin(), readable_name);
  if (names.size() <= kMostClassesInMatrix) add_confusion_matrix(page, names, score);
  if (const Table pairs = confused_pairs(names, score); !pairs.rows.empty()) page.table(pairs);
  add_doubted_labels(page, "Likely wrong labels", model, samples, score);
  const std::vector<Picture> pictures =
      pictures_of_mistakes(model, samples, score, /*doubted=*/false);
  page.heading("Worst mistakes");
  page.paragraph(pictures.empty() ? "There were no others."
                                  : "Of the other mistakes, those of which the model was surest.");
  page.gallery(pictures);
}

void add_worst_findings(Page& page, Classifier& model, const Samples& samples, const Score& score) {
  std::vector<double> badness(samples.size());
  for (size_t i = 0; i < samples.size(); ++i)
    badness[i] = badness_of(score.findings()[i], samples[i], model.targets);
  const bool has_masks = model.targets.task == TaskKind::Segmentation;
  const std::vector<size_t> worst = worst_of(badness, has_masks ? kMasksShown : kMistakesShown);
  page.heading("Worst mistakes");
  page.paragraph(worst.empty() ? "There were none."
                               : "A wrong label would show here too, so look at each.");
  std::vector<Picture> pictures;
  for (const size_t i : worst) {
    if (has_masks) {
      page.comparison(masks_side_by_side(model, samples, i, 1 - badness[i]));
      continue;
    }
    pictures.push_back({thumbnail(fitted_image(samples[i], model.preprocessing)),
                        {values_text(model, {samples[i].values.begin(), samples[i].values.end()}),
                         "taken for " + values_text(model, score.findings()[i].outputs)},
                        short_name(samples, i)});
  }
  if (!has_masks) page.gallery(pictures);
}

}  // namespace fovea
