#include "models/dog_app.h"

#include "models/classifiers/imagenet.h"
#include "models/dog_app/viola_jones.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// The probabilities are those given that the picture shows some dog.
std::vector<Prediction> among_dogs(const Tensor& logits, int64_t count) {
  return likeliest(logits.rows(kFirstImageNetDog, kLastImageNetDog - kFirstImageNetDog + 1), count,
                   kFirstImageNetDog);
}

/// The detector's box runs from brow to chin, and hair is half of any likeness.
Image head_around(const Box& face, const Image& photo) {
  const int64_t margin = face.width / 4;
  const Box head{face.top - margin, face.left - margin, face.height + 2 * margin,
                 face.width + 2 * margin};
  return crop(photo, clipped(head, photo));
}

/// Squares along the longer side, from one end to the other, that overlap by half or more.
std::vector<Box> windows_along(const Image& photo) {
  constexpr int64_t kMostSteps = 16;
  const int64_t side = std::min(photo.height, photo.width);
  const int64_t spare = std::max(photo.height, photo.width) - side;
  if (spare < side / 5) return {};
  const int64_t steps = std::min(kernels::ceil_div(2 * spare, side), kMostSteps);
  std::vector<Box> windows;
  for (int64_t step = 0; step <= steps; ++step)
    windows.push_back(
        {(photo.height - side) * step / steps, (photo.width - side) * step / steps, side, side});
  return windows;
}

double probability_of_dog(const Tensor& logits) {
  double sum = 0;
  for (const auto& [index, probability] : likeliest(logits, logits.size()))
    sum += index >= kFirstImageNetDog && index <= kLastImageNetDog ? probability : 0;
  return sum;
}

/// The detector sees the middle of a photo, so a dog near one end is looked for in windows. Every
/// further look is another chance of a false alarm, so these must be surer.
std::optional<Box> find_dog_off_centre(Classifier& imagenet, const Image& photo) {
  std::optional<Box> best;
  double best_probability = 0.5;
  for (const Box& window : windows_along(photo)) {
    const Tensor logits = imagenet.logits(crop(photo, window));
    if (!shows_dog(logits) || probability_of_dog(logits) <= best_probability) continue;
    best = window;
    best_probability = probability_of_dog(logits);
  }
  return best;
}

}  // namespace

std::string_view to_string(Subject subject) {
  if (subject == Subject::Dog) return "dog";
  return subject == Subject::Human ? "human" : "neither";
}

bool shows_dog(const Tensor& logits) {
  const int64_t best = likeliest(logits, 1).front().index;
  return best >= kFirstImageNetDog && best <= kLastImageNetDog;
}

DogApp::DogApp(Classifier imagenet, Cascade faces, std::optional<Classifier> breeds)
    : imagenet_(std::move(imagenet)), faces_(std::move(faces)), breeds_(std::move(breeds)) {
  if (imagenet_.classes != imagenet_classes())
    fail("the dog detector must have ImageNet's classes");
}

void DogApp::to(Device device) {
  imagenet_.network.to(device);
  if (breeds_) breeds_->network.to(device);
}

Sighting DogApp::look_at(const Image& photo, int64_t count) {
  const Tensor logits = imagenet_.logits(photo);
  if (shows_dog(logits)) {
    return {Subject::Dog, breeds_ ? breeds_of(photo, count) : among_dogs(logits, count)};
  }
  if (const std::optional<Box> window = find_dog_off_centre(imagenet_, photo))
    return {Subject::Dog, breeds_of(crop(photo, *window), count)};
  std::vector<Face> faces;
  for (const Box& box : detect(faces_, photo)) {
    faces.push_back({box, breeds_of(head_around(box, photo), count)});
  }
  if (faces.empty()) return {};
  return {Subject::Human, faces.front().breeds, faces};
}

const std::string& DogApp::label(const Prediction& breed) const {
  return (breeds_ ? *breeds_ : imagenet_).classes[breed.index];
}

std::vector<Prediction> DogApp::breeds_of(const Image& picture, int64_t count) {
  Classifier& model = breeds_ ? *breeds_ : imagenet_;
  const Tensor logits = model.logits(picture);
  return model.classes == imagenet_classes() ? among_dogs(logits, count) : likeliest(logits, count);
}

}  // namespace fovea
