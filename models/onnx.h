// Export to ONNX, from a network's graph. See docs/export.md.
#pragma once

#include "models/classifier.h"
#include "models/upscaler.h"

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

}  // namespace fovea
