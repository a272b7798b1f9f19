// After C. Rauh, "Developing a Dog Breed Classifier": name each dog's breed,
// and the breed that each person resembles.
#pragma once

#include <optional>

#include "models/classifier.h"
#include "models/dog_app/cascade.h"

namespace fovea {

enum class Subject : uint8_t { Dog, Human, Neither };

std::string_view to_string(Subject subject);

/// Whether the likeliest of ImageNet's classes is a dog.
bool shows_dog(const Tensor& logits);

struct Face {
  Box box;
  std::vector<Prediction> breeds;
};

struct Dog {
  Box box;
  std::vector<Prediction> breeds;
};

struct Sighting {
  Subject subject = Subject::Neither;
  std::vector<Prediction> breeds;  ///< Of the largest dog, or else of the largest face.
  std::vector<Face> faces;         ///< The largest first, as are the dogs.
  std::vector<Dog> dogs;
};

class DogApp {
 public:
  /// `imagenet` finds dogs. With no `breeds` model it names them too, among ImageNet's 118 breeds.
  DogApp(Classifier imagenet, Cascade faces, std::optional<Classifier> breeds = std::nullopt);

  void to(Device device);

  /// Lists the `count` likeliest breeds.
  Sighting look_at(const Image& photo, int64_t count);

  /// The class that a breed's prediction stands for, as the model names it.
  const std::string& label(const Prediction& breed) const;

 private:
  std::vector<Dog> dogs_in(const Image& photo, int64_t count);
  std::vector<Prediction> breeds_of(const Image& picture, int64_t count);

  Classifier imagenet_;
  Cascade faces_;
  std::optional<Classifier> breeds_;
};

}  // namespace fovea
