// ONNX, in both directions. See docs/export.md and docs/import.md.
#pragma once

#include "models/model_file.h"
#include "models/model_hints.h"

namespace fovea {

struct OnnxOptions {
  bool has_free_size = false;  ///< Of an image's height and width. The batch is always free.
  std::string output = "output";
  std::map<std::string, std::string> metadata = {};
  /// For ops of your own that work value by value: from the name given to record() to ONNX's.
  std::map<std::string, std::string> own_ops = {};
  /// Of a module with several inputs. They, and any further outputs, are numbered: "input1" and so
  /// on.
  std::vector<Shape> more_inputs = {};
};

/// Exports any module in evaluation mode. `input` is a shape that it takes. In the file the input
/// is "input", and it and the output have channels first if they have four axes.
void export_onnx(const Path& file, Module& network, const Shape& input,
                 const OnnxOptions& options = {});

/// With the class names and the preprocessing as metadata.
void export_onnx(const Path& file, Classifier& classifier);
void export_onnx(const Path& file, Upscaler& upscaler);

/// By its name.
bool is_onnx_file(const Path& file);

/// The network computes what the file's does, and can be trained and saved. Its images have their
/// channels last. `image_size` is the size to make the graph for [the file's, or else 224].
LoadedNetwork import_onnx(const Path& path, std::optional<Size2> image_size = {});

/// These throw unless the file's metadata, a config.json beside it or the hints say how pixels are
/// scaled. A classifier loses any final softmax.
Classifier import_onnx_classifier(const Path& path, const ModelHints& hints = {});
Upscaler import_onnx_upscaler(const Path& path, const ModelHints& hints = {});

/// By the shapes that the file declares.
ModelKind kind_of_onnx(const Path& file);

/// Whether its metadata or a config.json beside it says how pixels are scaled.
bool onnx_states_preprocessing(const Path& path);

}  // namespace fovea
