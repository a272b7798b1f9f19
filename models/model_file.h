// model.safetensors: PyTorch's tensors, and metadata that describes the rest. See docs/models.md.
#pragma once

#include "models/classifier.h"
#include "models/upscaler.h"

namespace fovea {

constexpr int kModelFormatVersion = 3;
constexpr const char* kModelFileName = "model.safetensors";
constexpr const char* kTargetsKey = "fovea.targets";

/// Its architecture, classes, preprocessing and targets.
std::map<std::string, std::string> metadata_of(const Classifier& classifier);

/// The file holds the network's graph, so any program can load it. If the network cannot be written
/// down, the file holds just its weights, and find_graph_obstacle() says why.
void save_classifier(const Path& file, const Classifier& classifier);

/// Why save_classifier() could write no graph, or nothing if it can.
std::string find_graph_obstacle(const Classifier& classifier);
std::string find_graph_obstacle(const Upscaler& upscaler);

/// From a file, or from a folder that holds one. The network is on the CPU. A file that Fovea did
/// not save needs a config.json beside it, or else `architecture`. So does a file with no
/// graph.
Classifier load_classifier(const Path& file_or_folder, const Architecture* architecture = nullptr);
/// The same, but the file may lack a head. See load_backbone().
Classifier load_classifier_or_backbone(const Path& file_or_folder,
                                       const Architecture* architecture);

void save_upscaler(const Path& file, const Upscaler& upscaler, Stored stored = Stored::Exactly);
Upscaler load_upscaler(const Path& file_or_folder, const Architecture* architecture = nullptr);

/// Any module, with the shapes of its inputs. The first axis of each is its batch.
struct NetworkToSave {
  std::string name;
  const Module& module;
  std::vector<Shape> inputs;
  mutable GraphMemo graph_memo = {};
};

struct LoadedNetwork {
  std::string name;
  std::unique_ptr<Module> module;
  std::vector<Shape> inputs;   ///< With a batch of one.
  bool has_free_size = false;  ///< Whether its images may have any height and width.
};

/// For a network that is neither a classifier nor an upscaler.
void save_network(const Path& file, const NetworkToSave& network);
std::string find_graph_obstacle(const NetworkToSave& network);
/// Builds any model that was saved with a graph, or an .onnx file.
LoadedNetwork load_network(const Path& file_or_folder);

/// Gives a module the weights of any model that Fovea saved, with a graph or without, or those of a
/// state dict that has just its names.
void load_weights(const Path& file_or_folder, Module& module);

enum class ModelKind : uint8_t { Classifier, Upscaler, Network };

/// It reads only the header. Weights that Fovea did not save count as a classifier.
ModelKind kind_of_model(const Path& file_or_folder);

}  // namespace fovea
