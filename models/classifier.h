#pragma once

#include <string>
#include <vector>

#include "data/dataset.h"
#include "data/loading/preprocessing.h"
#include "models/architectures.h"
#include "models/graphs/graph_memo.h"

namespace fovea {

struct Prediction {
  int64_t index;
  double probability;
};

/// The `count` likeliest of the classes from `first` on, one for each logit, best first.
std::vector<Prediction> likeliest(const Tensor& logits, int64_t count, int64_t first = 0);

/// A network with all that it takes to turn a picture into a class name, or into whatever else its
/// `targets` say. The network's last part is its head, and the rest is its backbone.
struct Classifier {
  /// With fresh weights; see seed_modules().
  Classifier(const Architecture& architecture, std::vector<std::string> classes,
             Preprocessing preprocessing, Head head = Head::Linear);

  /// Around a network of your own, which gives a logit for each class.
  Classifier(const std::string& name, Sequential network, std::vector<std::string> classes,
             Preprocessing preprocessing);
  /// Any other module becomes the one part of a Sequential, named "model".
  template <std::derived_from<Module> Network>
  Classifier(const std::string& name, Network network, std::vector<std::string> classes,
             Preprocessing preprocessing)
      : Classifier(name, alone(std::move(network)), std::move(classes), std::move(preprocessing)) {}

  /// One for each class, on the CPU.
  Tensor logits(const Image& image);
  /// From a file, which keeps all its depth and channels, and is decoded no larger than it need be.
  Tensor logits(const Path& file);
  std::vector<Prediction> predict(const Path& file, int64_t count) {
    return ranked(logits(file), count);
  }
  std::vector<Prediction> predict(const Image& image, int64_t count) {
    return ranked(logits(image), count);
  }
  /// The likeliest classes for one picture's outputs. Several labels each have a probability of
  /// their own.
  std::vector<Prediction> ranked(const Tensor& outputs, int64_t count) const;
  /// A regression's numbers, in the units of its data.
  std::vector<float> numbers(const Tensor& outputs) const {
    return in_own_units(outputs.values(), targets);
  }
  /// A class number for each pixel of the picture.
  Image segment(const Image& image) { return mask_for(logits(image), {image.height, image.width}); }
  /// The same from one picture's outputs.
  Image mask_for(const Tensor& outputs, Size2 size) const;

  /// Throws unless the network takes the preprocessing's pictures and gives a logit for each class.
  void check_outputs();

  /// Adds to the user's options what this model knows of how its data is to be read.
  DataOptions data_options(DataOptions given = {}) const;
  /// Renumbers the data's labels to be this model's. Throws at a class that the model lacks.
  void relabel(Dataset& data) const;

  /// A copy of this backbone, on the CPU, under an untrained head for other classes.
  Classifier with_new_head(std::vector<std::string> new_classes, Head head = Head::Linear) const;
  void freeze_backbone() const;

  Module& head() const { return network.part(network.size() - 1); }
  /// What the backbone gives the head: [batch, features].
  Variable features(const Variable& images) const;

  const Architecture* architecture;
  std::vector<std::string> classes;
  Preprocessing preprocessing;
  Sequential network;
  /// The pictures that it has learnt from, as far as that is known. No score should count them.
  std::vector<Signature> trained_on = {};
  /// Whether its backbone first learnt on other data, and so should change only slowly.
  bool has_pretrained_backbone = false;
  Targets targets = {};
  mutable GraphMemo graph_memo = {};

 private:
  bool ends_in_head() const;
  void check_ends_in_head() const;

  template <class Network>
  static Sequential alone(Network network) {
    Sequential whole;
    whole.add("model", std::move(network));
    return whole;
  }
};

}  // namespace fovea
