// What the commands that take IMAGE... share.
#pragma once

#include <functional>

#include "experiments/cli/output.h"
#include "experiments/cli/output_guard.h"
#include "models/classifier.h"

namespace fovea::cli {

/// Replaces each folder by the images in and below it. One with none stays, to be reported.
std::vector<Path> expand_folders(const std::vector<std::string>& arguments);

/// Calls `action` with the position of each file. One that fails is named, and does not stop the
/// rest. Returns the exit status.
int for_each_picture(const std::vector<Path>& files, const std::function<void(size_t)>& action);

/// Where each file's result goes: `out` itself for one file, and else a name in the folder `out`,
/// which is created. Throws if the guard refuses a result, or if two have one name. In a folder a
/// result keeps its extension if it can, unless `format` is "png", "jpg" or "tif".
std::vector<Path> output_paths(const std::vector<Path>& files, const Path& out, OutputGuard guard,
                               const std::string& format = "");

using LabelOf = std::function<std::string(const Prediction&)>;
Json to_json(const std::vector<Prediction>& predictions, const LabelOf& label_of);
/// A line for each, with the line break before it.
std::string to_lines(const std::vector<Prediction>& predictions, const LabelOf& label_of);

}  // namespace fovea::cli
