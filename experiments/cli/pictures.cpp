#include "experiments/cli/pictures.h"

#include <map>

#include "data/sets/formats.h"
#include "data/support/text.h"
#include "tensor/error.h"

namespace fovea::cli {
namespace {

void check_names_differ(const std::vector<Path>& inputs, const std::vector<Path>& outputs) {
  std::map<Path, Path> sources;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Path& first = sources.try_emplace(outputs[i], inputs[i]).first->second;
    if (first != inputs[i]) {
      fail("{} and {} would both be written to {}", first.string(), inputs[i].string(),
           outputs[i].string());
    }
  }
}

/// "png", "jpg" or "tif", for a name that can be saved.
std::string format_of(const Path& name) {
  const std::string extension = lowercase(name.extension());
  if (extension == ".jpeg") return "jpg";
  return extension.substr(1, 3);
}

/// Whether it has values or channels that a PNG would lose.
bool needs_tiff(const Path& file) {
  try {
    return !fits_png(load_kind(file));
  } catch (const Error&) {
    return false;  // It is reported when its turn comes.
  }
}

/// Any viewer opens a PNG, so that is the usual result for other formats than JPEG.
Path result_name(const Path& file, Path name, const std::string& format) {
  if (!format.empty()) return name.replace_extension(format);
  const std::string own = can_save_as(name) ? format_of(name) : "";
  if (own == "png" || own == "jpg") return name;
  if (!needs_tiff(file)) return name += ".png";
  return own == "tif" ? name : name += ".tif";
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

int for_each_picture(const std::vector<Path>& files, const std::function<void(size_t)>& action) {
  int status = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    try {
      if (is_directory(files[i])) fail("{} has no images in it", files[i].string());
      action(i);
    } catch (const Error& error) {
      print_problem("error", error.what());
      status = 1;
    }
  }
  return status;
}

std::vector<Path> output_paths(const std::vector<Path>& files, const Path& out, OutputGuard guard,
                               const std::string& format) {
  std::vector<Path> outputs;
  const bool is_one_file = can_save_as(out) && !is_directory(out);
  if (is_one_file) {
    if (files.size() > 1)
      fail("--out must be a folder for {} pictures, not {}", files.size(), out.string());
    if (!format.empty() && format != format_of(out))
      fail("the name {} does not go with --format {}", out.string(), format);
    outputs.push_back(out);
  } else {
    if (files.size() == 1 && out.has_extension() && !is_directory(out))
      fail("cannot write {}: its name must end in .png, .jpg or .tif, or in / for a folder",
           out.string());
    const Path root = common_folder(files);
    for (const Path& file : files)
      outputs.push_back(
          out /
          result_name(file, absolute(file).lexically_normal().lexically_relative(root), format));
  }
  check_names_differ(files, outputs);
  guard.add_pictures(files);
  for (const Path& output : outputs)
    guard.check(output, is_one_file ? NamedBy::User : NamedBy::Command);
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
