#include "experiments/cli/replies.h"

#include <future>

#include "data/masks.h"
#include "experiments/cli/pictures.h"
#include "experiments/report/findings.h"

namespace fovea::cli {
namespace {

LabelOf class_names_of(const Classifier& model) {
  return [&](const Prediction& prediction) { return model.classes[prediction.index]; };
}

}  // namespace

std::vector<Cell> reply_titles(const Classifier& model, int64_t top) {
  std::vector<Cell> titles;
  const auto add_each_class = [&](const std::string& prefix) {
    for (const std::string& name : model.classes) titles.emplace_back(prefix + name);
  };
  switch (model.targets.task) {
    case TaskKind::Classification:
      for (int64_t rank = 1; rank <= std::min<int64_t>(top, std::ssize(model.classes)); ++rank) {
        const std::string ending = rank == 1 ? "" : fmt::format("_{}", rank);
        titles.insert(titles.end(), {"label" + ending, "probability" + ending});
      }
      break;
    case TaskKind::MultiLabel:
      titles = {"labels"};
      add_each_class("probability of ");
      break;
    case TaskKind::Regression: add_each_class(""); break;
    case TaskKind::Segmentation: titles = {"mask", "overlay"}; add_each_class("share of ");
  }
  return titles;
}

Reply reply_with_classes(const Classifier& model, const Tensor& outputs, int64_t top) {
  const std::vector<Prediction> predictions = model.ranked(outputs, top);
  Reply reply{{{"predictions", to_json(predictions, class_names_of(model))}},
              to_lines(predictions, class_names_of(model)),
              {}};
  for (const auto& [index, probability] : predictions)
    reply.cells.insert(reply.cells.end(), {model.classes[index], probability});
  return reply;
}

Reply reply_with_labels(const Classifier& model, const Tensor& outputs, int64_t top) {
  std::vector<double> probabilities(model.classes.size());
  Json labels = Json::array();
  for (const auto& [index, probability] : model.ranked(outputs, outputs.size())) {
    probabilities[index] = probability;
    if (probability > 0.5) labels.push_back(model.classes[index]);
  }
  Reply reply = reply_with_classes(model, outputs, std::max<int64_t>(top, std::ssize(labels)));
  reply.object["labels"] = labels;
  reply.text = ": " +
               (labels.empty() ? "no label"
                               : printable(labels_over_half(model.classes, probabilities, ", "))) +
               reply.text;
  reply.cells = {labels_over_half(model.classes, probabilities, "|")};
  reply.cells.insert(reply.cells.end(), probabilities.begin(), probabilities.end());
  return reply;
}

Reply reply_with_numbers(const Classifier& model, const Tensor& outputs) {
  Reply reply;
  for (size_t i = 0; const double value : model.numbers(outputs)) {
    if (std::isnan(value)) fail("the model's output is not a number: its weights are damaged");
    reply.object["predictions"].push_back(
        {{"label", model.classes[i]}, {"index", i}, {"value", value}});
    reply.text += fmt::format("\n  {}: {:.6g}", printable(model.classes[i++]), value);
    reply.cells.emplace_back(value);
  }
  return reply;
}

Reply reply_with_mask(const Classifier& model, const Tensor& outputs, const Path& picture,
                      const MaskFiles& files) {
  const Image photo = load_image(picture);
  const Image mask = model.mask_for(outputs, {photo.height, photo.width});
  auto overlay =
      std::async(std::launch::async, [&] { save_image(files.overlay, overlay_mask(photo, mask)); });
  save_image(files.mask, encode_mask(mask, model.targets.masks));
  overlay.get();

  Reply reply{
      {{"mask", files.mask}, {"overlay", files.overlay}},
      printable(fmt::format(": wrote {} and {}", files.mask.string(), files.overlay.string())),
      {files.mask.string(), files.overlay.string()}};
  for (int64_t i = 0; const double share : class_shares(mask, model.classes.size())) {
    const int64_t label = i++;
    reply.cells.emplace_back(share);
    if (share == 0) continue;
    reply.object["predictions"].push_back(
        {{"label", model.classes[label]}, {"index", label}, {"share", share}});
    reply.text += fmt::format("\n  {:5.1f}%  {} ({})", 100 * share, printable(model.classes[label]),
                              overlay_colour(label));
  }
  return reply;
}

}  // namespace fovea::cli
