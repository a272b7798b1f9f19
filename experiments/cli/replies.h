// What `predict` says of one picture, for each task.
#pragma once

#include "experiments/cli/output.h"
#include "experiments/report/table.h"
#include "models/classifier.h"

namespace fovea::cli {

/// The same answer for programs, for people and for spreadsheets. None names the picture.
struct Reply {
  Json object;
  std::string text;  ///< Each line has its break before it.
  std::vector<Cell> cells;
};

/// The titles of a reply's cells.
std::vector<Cell> reply_titles(const Classifier& model, int64_t top);

Reply reply_with_classes(const Classifier& model, const Tensor& outputs, int64_t top);
Reply reply_with_labels(const Classifier& model, const Tensor& outputs, int64_t top);
Reply reply_with_numbers(const Classifier& model, const Tensor& outputs);

struct MaskFiles {
  Path mask;
  Path overlay;
};

/// Writes both files, at the picture's own size.
Reply reply_with_mask(const Classifier& model, const Tensor& outputs, const Path& picture,
                      const MaskFiles& files);

}  // namespace fovea::cli
