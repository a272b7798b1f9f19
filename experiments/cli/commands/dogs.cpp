#include <fmt/format.h>

#include "data/images/depth.h"
#include "data/images/drawing.h"
#include "experiments/cli/commands.h"
#include "experiments/cli/pictures.h"
#include "models/classifiers/imagenet.h"
#include "models/dog_app.h"
#include "models/pretrained.h"

namespace fovea::cli {
namespace {

struct DogsOptions {
  std::vector<std::string> images;
  std::string model;
  ModelHints hints;
  std::string detector = kUsualDogDetector;
  std::string cascade;
  std::string out;
  int64_t top = 3;
};

void add_dogs_options(CLI::App& app, DogsOptions& options) {
  add_images(app, options.images);
  app.add_option("--model", options.model, "A classifier that names the breed [the detector]");
  add_model_hints(app, options.hints);
  app.add_option("--top", options.top, "How many breeds to list")->check(positive());
  app.add_option("--out", options.out,
                 "Write the picture with its boxes and labels: a .png or .jpg file, or a folder");
  app.add_option("--detector", options.detector, "The ImageNet classifier that finds dogs");
  app.add_option("--cascade", options.cascade,
                 "OpenCV's face cascade [haarcascade_frontalface_alt.xml]");
}

DogApp open_app(const DogsOptions& options) {
  Cascade faces =
      load_cascade(options.cascade.empty() ? find_face_cascade() : Path(options.cascade));
  std::optional<Classifier> breeds;
  if (!options.model.empty()) breeds.emplace(load_trained(options.model, options.hints));
  if (breeds && !breeds->targets.are_classes())
    fail("{} is for {}, and cannot name a breed", options.model, to_string(breeds->targets.task));
  // The hints describe the model that names the breed, which by default is the detector.
  return {load_trained(options.detector, breeds ? ModelHints() : options.hints), std::move(faces),
          std::move(breeds)};
}

/// In 8-bit sRGB, which is all that the detectors know.
Image load_photo(const Path& file) {
  Image image = load_in_srgb(file);
  try {
    return with_channels(over_white(in_8_bits(std::move(image))), 3);
  } catch (const Error& error) {
    fail("cannot use {}: {}", file.string(), error.what());
  }
}

/// Of dogs or of faces.
Json describe_each(const auto& found, const LabelOf& label_of) {
  Json list = Json::array();
  for (const auto& [box, breeds] : found) {
    list.push_back({{"left", box.left},
                    {"top", box.top},
                    {"width", box.width},
                    {"height", box.height},
                    {"predictions", to_json(breeds, label_of)}});
  }
  return list;
}

Json describe(const Path& file, const Sighting& sighting, const LabelOf& label_of) {
  return {{"image", file},
          {"kind", to_string(sighting.subject)},
          {"predictions", to_json(sighting.breeds, label_of)},
          {"faces", describe_each(sighting.faces, label_of)},
          {"dogs", describe_each(sighting.dogs, label_of)}};
}

std::string counted(size_t count, const std::string& noun) {
  if (count < 2) return count == 0 ? "" : "a " + noun;
  return fmt::format("{} {}s", count, noun);
}

std::string tell(const Path& file, const Sighting& sighting, const LabelOf& label_of) {
  const auto& [subject, best, faces, dogs] = sighting;
  std::string text = printable(file.native()) + ": ";
  if (subject == Subject::Neither) return text + "neither a dog nor a face";
  text += counted(dogs.size(), "dog") + (dogs.empty() || faces.empty() ? "" : " and ") +
          counted(faces.size(), "human");
  if (dogs.size() == 1 && faces.empty()) return text + to_lines(best, label_of);
  for (const auto& [box, breeds] : dogs)
    text +=
        fmt::format("\n  The dog at ({}, {}) is:{}", box.left, box.top, to_lines(breeds, label_of));
  for (const auto& [box, breeds] : faces)
    text += fmt::format("\n  The face at ({}, {}) resembles:{}", box.left, box.top,
                        to_lines(breeds, label_of));
  return text;
}

Image annotated(Image photo, const Sighting& sighting, const LabelOf& label_of) {
  constexpr Colour kGreen{0, 110, 60};
  constexpr Colour kBlue{20, 70, 170};
  constexpr Colour kGrey{70, 70, 70};
  const int64_t scale = std::max<int64_t>(1, std::max(photo.height, photo.width) / 300);
  if (sighting.subject == Subject::Neither)
    draw_caption(photo, "no dog, no face", 0, 0, scale, kGrey);
  // In a crowd, captions shrink with their boxes.
  const auto scale_for = [&](const Box& box) {
    return std::clamp<int64_t>(box.width / 80, 1, scale);
  };
  std::vector<Box> captions;
  const auto caption = [&](const Box& box, int64_t top, const Prediction& breed, Colour colour) {
    const std::string text = fmt::format("{} {:.0f}%", label_of(breed), 100 * breed.probability);
    captions.push_back(draw_caption(photo, text, top, box.left, scale_for(box), colour, captions));
  };
  for (const Dog& dog : sighting.dogs) outline_box(photo, dog.box, scale_for(dog.box) + 1, kBlue);
  for (const Face& face : sighting.faces)
    outline_box(photo, face.box, scale_for(face.box) + 1, kGreen);
  for (const auto& [box, breeds] : sighting.dogs)
    caption(box, box.top - kCaptionHeight * scale_for(box), breeds.front(), kBlue);
  for (const auto& [box, breeds] : sighting.faces)
    caption(box, box.bottom(), breeds.front(), kGreen);
  return photo;
}

int run_dogs(const Session& session, const DogsOptions& options) {
  const std::vector<Path> files = expand_folders(options.images);
  const std::vector<Path> outputs =
      options.out.empty()
          ? std::vector<Path>()
          : output_paths(files, options.out,
                         {session, {options.model, options.detector, options.cascade}});
  DogApp app = open_app(options);
  app.to(session.device);
  const LabelOf label_of = [&](const Prediction& breed) { return readable_name(app.label(breed)); };
  return for_each_picture(files, [&](size_t i) {
    const Image photo = load_photo(files[i]);
    const Sighting sighting = app.look_at(photo, options.top);
    Json object = describe(files[i], sighting, label_of);
    std::string text = tell(files[i], sighting, label_of);
    if (!outputs.empty()) {
      save_image(outputs[i], annotated(photo, sighting, label_of));
      object["output"] = outputs[i];
      text += "\n  Wrote " + printable(outputs[i].native());
    }
    report(session, object, text);
  });
}

}  // namespace

Command dogs_command() {
  return {"dogs", "Find each dog and name its breed, or the breed that a person resembles",
          "photo.jpg --out labelled.jpg", add_dogs_options, run_dogs};
}

}  // namespace fovea::cli
