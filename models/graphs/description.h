// All that it takes to build a network again without the code that defined it, its weights aside.
#pragma once

#include "autograd/graph.h"
#include "nn/module.h"

namespace fovea {

/// The names of a graph's leaves that are none of the network's saved tensors.
constexpr std::string_view kConstantPrefix = "fovea.constant.";
constexpr std::string_view kDropoutCounter = "fovea.dropout_counter";

struct NetworkDescription {
  struct Part {
    int parent;  ///< An earlier part. The first part is the network itself, and has none.
    std::string name;
    std::string type;
  };

  /// A parameter or a buffer.
  struct Slot {
    int part;
    std::string name;
    bool is_parameter;
    std::vector<int> file_order = {};
    int tied_to = kAbsent;  ///< An earlier slot that holds the same variable.
  };

  /// The path of each part, such as "layer1.0.conv1".
  std::vector<std::string> paths() const;
  /// The shapes that the graph was made for, with a batch of one.
  std::vector<Shape> input_shapes() const;

  std::vector<Part> parts;
  std::vector<Slot> slots;
  NamedTensors constants;
  Graph evaluation;  ///< forward() may differ between the two modes, as dropout's does.
  Graph training;
  bool has_free_size = false;  ///< Whether images may have any height and width.
};

/// `outer.inner`, or just `inner` at the top of a network.
std::string joined_path(const std::string& outer, const std::string& inner);

/// Traces the network in both modes and at several sizes. The first axis of each input is its
/// batch. Throws, with the reason, if the network cannot be written down.
///
/// A forward() may count its training calls or draw random numbers in them. So if its evaluation is
/// as in an `earlier` description, that one is returned, and the network is not called in training.
NetworkDescription describe_network(Module& network, const std::vector<Shape>& inputs,
                                    const NetworkDescription* earlier = nullptr);

/// Cuts off a classifier's head: its last part if that takes a vector of features, and otherwise
/// its last dense layer or 1x1 convolution. Returns the shape of the features that are then the
/// output.
Shape remove_head(NetworkDescription& description);

/// Cuts a classifier off after its last map, and gives it an output for each scale, from the
/// largest map to the smallest. The first may be the image itself. Returns their shapes.
std::vector<Shape> expose_feature_maps(NetworkDescription& description);

}  // namespace fovea
