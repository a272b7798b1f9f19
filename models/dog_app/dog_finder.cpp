#include "models/dog_app/dog_finder.h"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "models/classifiers/imagenet.h"
#include "models/dog_app/dog_map.h"

namespace fovea {
namespace {

constexpr double kUsualZoom = 10.0 / 7;  // Ten of ResNet-50's cells along the shorter side.
constexpr double kViewMargin = 0.75;
constexpr float kContrastOfTwoDogs = 3;
constexpr double kLeastProbabilityOfAnother = 0.2;

struct Candidate : FoundDog {
  DogMap::Region region;
};

/// Of its likeliest breed, among all classes.
double breed_probability(const Candidate& dog) {
  const std::vector<Prediction> all = likeliest(dog.logits, dog.logits.size());
  return std::ranges::find_if(all,
                              [](const Prediction& one) {
                                return one.index >= kFirstImageNetDog &&
                                       one.index <= kLastImageNetDog;
                              })
      ->probability;
}

/// The whole view is stretched to the classifier's input, since cropping could cut off the head.
Candidate second_look(Classifier& imagenet, const Image& photo, const DogMap& map,
                      const DogMap::Region& region) {
  const Box view = map.box_around(region, kViewMargin);
  const Image stretched = resize(crop(photo, view), imagenet.preprocessing.size, Filter::Bicubic);
  return {{map.box_around(region), view, imagenet.logits(stretched)}, region};
}

/// Something in front of a dog may part it into two regions. They are near, and of a like breed.
bool are_one_dog(const Candidate& a, const Candidate& b) {
  return a.view.overlaps(b.view) &&
         breed_contrast(a.logits.values(), b.logits.values()) < kContrastOfTwoDogs;
}

/// The surest comes first.
std::vector<Candidate> dogs_at(Classifier& imagenet, const Image& photo, double zoom) {
  const std::optional<DogMap> map = map_dogs(imagenet, photo, zoom);
  if (!map) return {};
  std::vector<Candidate> candidates;
  for (const DogMap::Region& region : map->regions()) {
    Candidate candidate = second_look(imagenet, photo, *map, region);
    if (probability_of_dog(candidate.logits.values()) > 0.5)
      candidates.push_back(std::move(candidate));
  }
  std::ranges::sort(candidates, std::greater(), breed_probability);
  std::vector<Candidate> dogs;
  for (Candidate& next : candidates) {
    const auto same =
        std::ranges::find_if(dogs, [&](const Candidate& dog) { return are_one_dog(dog, next); });
    if (same != dogs.end()) {
      next.region.insert(next.region.end(), same->region.begin(), same->region.end());
      *same = second_look(imagenet, photo, *map, next.region);
    } else if (dogs.empty() || breed_probability(next) > kLeastProbabilityOfAnother) {
      dogs.push_back(next);
    }
  }
  return dogs;
}

/// Dogs that stand close may merge in a coarse map. Each is then surer of its breed than the whole.
std::vector<FoundDog> parts_of(const Candidate& whole, const std::vector<Candidate>& fine) {
  std::vector<FoundDog> parts;
  for (const Candidate& dog : fine) {
    const Box centre{dog.box.top + dog.box.height / 2, dog.box.left + dog.box.width / 2, 1, 1};
    if (whole.box.overlaps(centre) && breed_probability(dog) > breed_probability(whole))
      parts.push_back(dog);
  }
  const auto differs = [&](const FoundDog& part) {
    return breed_contrast(part.logits.values(), parts.front().logits.values()) > kContrastOfTwoDogs;
  };
  if (std::ranges::none_of(parts, differs)) return {whole};
  return parts;
}

}  // namespace

std::vector<FoundDog> find_dogs(Classifier& imagenet, const Image& photo) {
  // A photo that has the pixels for it is searched again, for dogs of half the size.
  std::vector<Candidate> fine;
  if (std::min(photo.height, photo.width) > 2 * imagenet.preprocessing.size.height)
    fine = dogs_at(imagenet, photo, 2 * kUsualZoom);
  std::vector<FoundDog> dogs;
  for (const Candidate& dog : dogs_at(imagenet, photo, kUsualZoom))
    std::ranges::copy(parts_of(dog, fine), std::back_inserter(dogs));
  const auto known = std::ssize(dogs);
  for (const Candidate& small : fine) {
    const auto is_near = [&](const FoundDog& dog) { return dog.view.overlaps(small.box); };
    if (std::none_of(dogs.begin(), dogs.begin() + known, is_near) &&
        (dogs.empty() || breed_probability(small) > kLeastProbabilityOfAnother))
      dogs.push_back(small);
  }
  std::ranges::sort(dogs, std::greater(), [](const FoundDog& dog) {
    return std::tuple(dog.box.height * dog.box.width, -dog.box.top, -dog.box.left);
  });
  return dogs;
}

}  // namespace fovea
