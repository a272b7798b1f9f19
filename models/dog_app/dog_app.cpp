#include "models/dog_app.h"

#include <algorithm>

#include "models/classifiers/imagenet.h"
#include "models/dog_app/dog_finder.h"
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

bool holds(const Box& outer, const Box& inner) {
  return outer.top <= inner.top && outer.left <= inner.left && inner.bottom() <= outer.bottom() &&
         inner.right() <= outer.right();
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

std::vector<Dog> DogApp::dogs_in(const Image& photo, int64_t count) {
  std::vector<Dog> dogs;
  for (const auto& [box, view, logits] : find_dogs(imagenet_, photo))
    dogs.push_back(
        {box, breeds_ ? breeds_of(crop(photo, view), count) : among_dogs(logits, count)});
  // A dog that no region shows may still be plain from the photo as a whole.
  if (dogs.empty() && shows_dog(imagenet_.logits(photo)))
    dogs.push_back({{0, 0, photo.height, photo.width}, breeds_of(photo, count)});
  return dogs;
}

Sighting DogApp::look_at(const Image& photo, int64_t count) {
  Sighting sighting{.dogs = dogs_in(photo, count)};
  for (const Box& box : detect(faces_, photo)) {
    // The face detector also fires on some dogs' faces and coats, and around small dogs.
    if (std::ranges::any_of(sighting.dogs, [&](const Dog& dog) { return holds(box, dog.box); }))
      continue;
    const Image head = head_around(box, photo);
    if (sighting.dogs.empty() || !shows_dog(imagenet_.logits(head)))
      sighting.faces.push_back({box, breeds_of(head, count)});
  }
  if (!sighting.dogs.empty()) {
    sighting.subject = Subject::Dog;
    sighting.breeds = sighting.dogs.front().breeds;
  } else if (!sighting.faces.empty()) {
    sighting.subject = Subject::Human;
    sighting.breeds = sighting.faces.front().breeds;
  }
  return sighting;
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
