// Finds the classes of a segmentation from the values that its masks hold.
#include <mutex>
#include <sstream>

#include "data/masks.h"
#include "data/sets/formats.h"
#include "data/support/text.h"
#include "kernels/runtime/parallel.h"
#include "tensor/error.h"

namespace fovea {
namespace {

using PixelCounts = std::map<int32_t, int64_t>;

/// What all the masks hold.
struct MaskCensus {
  void add(const MaskContents& mask, const Path& file) {
    for (const auto& [value, pixels] : mask.pixels) counts[value] += pixels;
    flat_values.insert(mask.flat_values.begin(), mask.flat_values.end());
    for (const auto& [index, colour] : mask.palette)
      palettes_differ |= palette.try_emplace(index, colour).first->second != colour;
    has_255_beside_1 |= mask.pixels.contains(1) && mask.pixels.contains(255);
    if (lowercase(file.extension()).starts_with(".j")) lossy_file = std::max(lossy_file, file);
  }

  PixelCounts counts;
  std::set<int32_t> flat_values;
  std::map<int32_t, int32_t> palette;
  bool palettes_differ = false;
  bool has_255_beside_1 = false;  ///< In any one file.
  Path lossy_file;                ///< Any that is a JPEG.
};

MaskCensus take_census(const Dataset& data, bool by_colour) {
  MaskCensus census;
  std::mutex mutex;
  for (const Samples* split : {&data.train, &data.valid, &data.test}) {
    parallel_for(std::ssize(*split), [&](int64_t i) {
      const Path& file = (*split)[i].mask->file;
      try {
        const MaskContents mask = inspect_mask(file, by_colour);
        const std::scoped_lock lock(mutex);
        census.add(mask, file);
      } catch (const Error&) {
        return;  // prepare_images reports it.
      }
    });
  }
  // An index means nothing if each file has a palette of its own, or if some files have none.
  const bool has_colours =
      !census.counts.empty() && census.counts.rbegin()->first >= MaskCoding::kColour;
  return !census.palette.empty() && (census.palettes_differ || has_colours)
             ? take_census(data, true)
             : census;
}

/// Many levels, of which some lie just under white, and few pixels in between black and white.
bool is_blurred_black_and_white(const PixelCounts& counts) {
  int64_t grey = 0;
  int64_t white = 0;
  int nearly_white = 0;
  for (const auto& [value, pixels] : counts) {
    if (value >= 48) (value < 208 ? grey : white) += pixels;
    if (value >= 208 && value < 255) nearly_white += 1;
  }
  return counts.size() > 8 && counts.rbegin()->first <= 255 && nearly_white > 1 && 3 * grey < white;
}

void refuse_smoothed_masks(const MaskCensus& census, const Path& folder) {
  constexpr size_t kMostThinClasses = 5;
  if (!census.lossy_file.empty() && census.counts.size() > 2)
    fail("the mask {} is a JPEG, which blurs its classes: save the masks as PNG",
         census.lossy_file.string());
  if (census.counts.size() > MaskCoding::kMostClasses)
    fail(
        "the masks in {} have over {} different values: a mask needs one flat value for each "
        "class, with no smoothing",
        folder.string(), MaskCoding::kMostClasses);
  if (census.counts.size() > census.flat_values.size() + kMostThinClasses)
    fail(
        "{} of the {} values in the masks of {} lie only along edges, as smoothing leaves them: "
        "resize masks by the nearest pixel",
        census.counts.size() - census.flat_values.size(), census.counts.size(), folder.string());
}

/// 255 marks pixels to ignore by custom, unless it is the last of even steps, as in 0, 128, 255.
bool is_255_a_mark(const std::vector<int32_t>& values) {
  if (values.back() != 255 || values.size() < 3) return false;
  const double step = (255.0 - values.front()) / static_cast<double>(values.size() - 1);
  for (size_t i = 1; i < values.size(); ++i) {
    if (std::abs(values[i] - values[i - 1] - step) > 2) return true;
  }
  return false;
}

std::vector<std::string> listed_names(const Path& folder) {
  std::vector<std::string> names;
  for (const char* file : {"classes.txt", "codes.txt", "class_names.txt"}) {
    if (!names.empty() || !exists(folder / file)) continue;
    std::string text = read_file(folder / file);
    if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    if (!is_utf8(text) || text.find('\0') != std::string::npos)
      fail("cannot read {}: save it in UTF-8", (folder / file).string());
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
      if (!trimmed(line).empty()) names.push_back(usual_spelling(trimmed(line)));
    }
  }
  return names;
}

/// Line N names the value N, if that fits. Otherwise the lines name the values in rising order.
std::map<int32_t, std::string> name_values(std::vector<int32_t> values, const Path& folder) {
  std::map<int32_t, std::string> names;
  for (const int32_t value : values) names[value] = mask_value_name(value);
  const std::vector<std::string> lines = listed_names(folder);
  if (lines.empty()) return names;
  if (is_255_a_mark(values) && lines.size() != values.size()) values.pop_back();
  const bool by_number =
      lines.size() != values.size() && values.front() >= 0 && values.back() < std::ssize(lines);
  if (!by_number && lines.size() != values.size())
    fail("the list of classes in {} has {} names, but the masks have {} values, up to {}",
         folder.string(), lines.size(), values.size(), mask_value_name(values.back()));
  for (size_t i = 0; i < values.size(); ++i) names[values[i]] = lines[by_number ? values[i] : i];
  return names;
}

std::optional<int32_t> ignored_value(const std::string& wanted, const std::vector<int32_t>& values,
                                     const std::map<int32_t, std::string>& names) {
  static const std::set<std::string> marks{"255",       "void",       "ignore",   "ignored",
                                           "unlabeled", "unlabelled", "boundary", "border"};
  if (wanted.empty()) {
    const bool is_mark = is_255_a_mark(values) && marks.contains(lowercase(names.at(255)));
    return is_mark ? std::optional(255) : std::nullopt;
  }
  if (wanted == "none") return std::nullopt;
  for (const auto& [value, name] : names) {
    if (name == wanted || mask_value_name(value) == lowercase(wanted)) return value;
  }
  if (wanted == "255") return 255;
  fail("no mask has the label '{}', so it cannot be ignored", wanted);
}

}  // namespace

void survey_masks(Dataset& data, const Path& folder, const DataOptions& options) {
  MaskCensus census = take_census(data, options.masks_have_colours);
  if (census.counts.empty()) fail("none of the masks in {} can be read", folder.string());
  MaskCoding coding{.is_soft = is_blurred_black_and_white(census.counts)};
  if (coding.is_soft) census.counts = {{0, 1}, {255, 1}};
  refuse_smoothed_masks(census, folder);
  for (const auto& [value, pixels] : census.counts) coding.values.push_back(value);
  if (coding.values == std::vector{0, 1, 255} && !census.has_255_beside_1 &&
      options.ignored_label.empty())
    fail(
        "some masks in {} have 1 where others have 255: save them all with one of those, or say "
        "what 255 is with --ignore-label 255 or none",
        folder.string());
  const std::map<int32_t, std::string> names = name_values(coding.values, folder);
  coding.ignored = ignored_value(options.ignored_label, coding.values, names);
  if (coding.ignored) std::erase(coding.values, *coding.ignored);
  data.classes.clear();
  for (const int32_t value : coding.values) data.classes.push_back(names.at(value));
  data.targets = {.task = TaskKind::Segmentation, .masks = coding};
}

}  // namespace fovea
