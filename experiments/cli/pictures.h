// What the commands that take IMAGE... share.
#pragma once

#include <functional>

#include "experiments/cli/output.h"

namespace fovea::cli {

/// Replaces each folder by the images in and below it. One with none stays, to be reported.
std::vector<Path> expand_folders(const std::vector<std::string>& arguments);

/// Calls `action` with the position and pixels of each file. One that fails is named, and
/// does not stop the rest. Returns the exit status.
int for_each_picture(const std::vector<Path>& files,
                     const std::function<void(size_t, const Image&)>& action,
                     Image (*load)(const Path&) = load_image);

/// Where each file's result goes: `out` itself for one file, and else a name in the folder `out`,
/// which is created. Throws if a result would replace an input or another result.
/// In a folder a result keeps its extension, unless `format` is "png" or "jpg".
std::vector<Path> output_paths(const std::vector<Path>& files, const Path& out,
                               const std::string& format = "");

using LabelOf = std::function<std::string(const Prediction&)>;
Json to_json(const std::vector<Prediction>& predictions, const LabelOf& label_of);
/// A line for each, with the line break before it.
std::string to_lines(const std::vector<Prediction>& predictions, const LabelOf& label_of);

}  // namespace fovea::cli
