// A module that follows an ONNX file's nodes, calling Fovea's ops for each. What depends only on
// constants and sizes is computed on the spot, and so leaves no op behind. The module is only there
// to be traced: describe_network() then writes it down as any other.
#pragma once

#include "models/onnx/import/step.h"

namespace fovea::onnx {

/// Its parts are stages, each of which takes the one result of the stage before.
class FileNetwork : public Module {
 public:
  /// Throws, naming the node, if Fovea lacks an op.
  explicit FileNetwork(File file);

  /// With a batch of one, and images' channels last. `image_size` replaces the file's own, and
  /// `otherwise` stands in for a size that the file leaves free.
  std::vector<Shape> input_shapes(std::optional<Size2> image_size,
                                  std::optional<Size2> otherwise) const;
  bool has_free_image_size() const;

 protected:
  Variables forward_many(const Variables& inputs) override;

 private:
  struct Stage {
    Holder* module;
    size_t end;  ///< Of its nodes.
    std::vector<std::string> outputs;
  };

  void plan_stages();
  bool takes_channels_first() const;
  Places places_at_port(size_t rank) const;
  Variables run_stage(size_t stage);
  void run_node(size_t index, Holder& stage);
  static Flows import_node(const Step& step);
  Flows fold(Step step);

  File file_;
  bool takes_channels_first_;
  std::vector<Stage> stages_;
  std::set<std::string> dense_only_;          ///< The values that only dense layers use.
  std::map<std::string, Flow> fixed_;         ///< The constants that depend on no size either.
  std::map<std::string, Flow> values_;        ///< The others, in this call.
  std::map<size_t, Holder*> holders_;         ///< By node.
  std::map<std::string, int> holder_counts_;  ///< By type.
  std::map<std::string, Variable> shared_weights_;
  int64_t batch_ = 1;
  int64_t folded_values_left_ = 0;
};

}  // namespace fovea::onnx
