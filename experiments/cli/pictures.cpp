#include "experiments/cli/pictures.h"

#include <map>
#include <set>

#include "data/formats.h"
#include "data/text.h"
#include "tensor/error.h"

namespace fovea::cli {
namespace {

[[noreturn]] void fail_to_keep(const Path& picture) {
  fail("the result would overwrite the picture {}: choose another --out", picture.string());
}

void check_nothing_is_lost(const std::vector<Path>& inputs, const std::vector<Path>& outputs) {
  std::set<Path> originals;
  for (const Path& input : inputs) originals.insert(weakly_canonical(absolute(input)));
  std::map<Path, Path> sources;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (originals.contains(weakly_canonical(absolute(outputs[i])))) fail_to_keep(outputs[i]);
    const Path& first = sources.try_emplace(outputs[i], inputs[i]).first->second;
    if (first != inputs[i]) {
      fail("{} and {} would both be written to {}", first.string(), inputs[i].string(),
           outputs[i].string());
    }
  }
}

/// The deepest folder that holds them all.
Path common_folder(const std::vector<Path>& files) {
  Path folder = absolute(files.front()).lexically_normal().parent_path();
  for (const Path& file : files) {
    while (*absolute(file).lexically_normal().lexically_relative(folder).begin() == "..")
      folder = folder.parent_path();
  }
  return folder;
}

}  // namespace

std::vector<Path> expand_folders(const std::vector<std::string>& arguments) {
  std::vector<Path> files;
  for (const Path argument : arguments) {
    const std::vector<Path> inside =
        is_directory(argument) ? list_images(argument) : std::vector<Path>();
    files.insert(files.end(), inside.begin(), inside.end());
    if (inside.empty()) files.push_back(argument);
  }
  return files;
}

int for_each_picture(const std::vector<Path>& files,
                     const std::function<void(size_t, const Image&)>& action,
                     Image (*load)(const Path&)) {
  int status = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    try {
      if (is_directory(files[i])) fail("{} has no images in it", files[i].string());
      action(i, load(files[i]));
    } catch (const Error& error) {
      print_problem("error", error.what());
      status = 1;
    }
  }
  return status;
}

std::vector<Path> output_paths(const std::vector<Path>& files, const Path& out,
                               const std::string& format) {
  std::vector<Path> outputs;
  if (can_save_as(out) && !is_directory(out)) {
    if (files.size() > 1)
      fail("--out must be a folder for {} pictures, not {}", files.size(), out.string());
    if (!format.empty() && (format == "png") != (lowercase(out.extension()) == ".png"))
      fail("the name {} does not go with --format {}", out.string(), format);
    outputs.push_back(out);
  } else {
    if (files.size() == 1 && out.has_extension() && !is_directory(out)) {
      fail("cannot write {}: its name must end in .png or .jpg, or in / for a folder",
           out.string());
    }
    const Path root = common_folder(files);
    for (const Path& file : files) {
      outputs.push_back(out / absolute(file).lexically_normal().lexically_relative(root));
      if (!format.empty()) outputs.back().replace_extension(format);
      if (!can_save_as(outputs.back())) outputs.back() += ".png";
      // Cameras leave IMG.jpg beside IMG.heic.
      if (exists(outputs.back()) &&
          equivalent(absolute(file).parent_path(), absolute(outputs.back()).parent_path()))
        fail_to_keep(outputs.back());
    }
  }
  check_nothing_is_lost(files, outputs);
  for (const Path& output : outputs) create_directories(absolute(output).parent_path());
  return outputs;
}

Json to_json(const std::vector<Prediction>& predictions, const LabelOf& label_of) {
  Json list = Json::array();
  for (const Prediction& prediction : predictions) {
    list.push_back({{"label", label_of(prediction)},
                    {"index", prediction.index},
                    {"probability", prediction.probability}});
  }
  return list;
}

std::string to_lines(const std::vector<Prediction>& predictions, const LabelOf& label_of) {
  std::string text;
  for (const Prediction& prediction : predictions) {
    text += fmt::format("\n  {:5.1f}%  {}", 100 * prediction.probability,
                        printable(label_of(prediction)));
  }
  return text;
}

}  // namespace fovea::cli
