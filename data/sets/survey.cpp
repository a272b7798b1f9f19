#include "data/sets/survey.h"

#include <map>

#include "data/images/depth.h"
#include "kernels/runtime/parallel.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// The values of a channel: all but the strays, and those that remain without a few at either end.
struct Spread {
  ValueRange all;
  ValueRange most;
};

struct Look {
  Image kind = {};  ///< It has no channels if the file cannot be read.
  int32_t label = 0;
  std::vector<Spread> spreads = {};  ///< Of a deep picture.
};

/// The value that would be at this place if they were sorted.
float nth(std::vector<float>& values, size_t place) {
  std::ranges::nth_element(values, values.begin() + static_cast<ptrdiff_t>(place));
  return values[place];
}

/// A thousandth of the pixels at either end may be hot or dead ones.
Spread spread_of(const Image& channel) {
  constexpr int64_t kMostLookedAt = 20'000;
  const ValueRange all = without_strays(channel);
  const int64_t pixels = channel.height * channel.width;
  std::vector<float> values;
  with_value_type(channel.depth, [&]<class T>(T) {
    for (int64_t i = 0; i < pixels; i += (pixels / kMostLookedAt) | 1) {
      if (const float value = channel.values<T>()[i]; value >= all.low && value <= all.high)
        values.push_back(value);
    }
  });
  if (values.size() < 64) return {all, all};
  const size_t stray = 1 + values.size() / 1000;
  return {all, {nth(values, stray), nth(values, values.size() - 1 - stray)}};
}

Look look_at(const Sample& sample) {
  try {
    Look look{sample.image ? sample.image->blank(0, 0) : load_kind(sample.file), sample.label};
    if (!look.kind.is_deep()) return look;
    const Image image = sample.image ? *sample.image : load_in_srgb(sample.file);
    for (int64_t c = 0; c < image.colours(); ++c)
      look.spreads.push_back(spread_of(channels_of(image, c)));
    return look;
  } catch (const Error&) {
    return {};  // prepare_images reports it.
  }
}

/// Whether the first readable pictures of each class are all of 8 bits, and some are in colour, as
/// in nearly any set of photos. The rest then need no look.
bool starts_with_colour_photos(const Samples& samples) {
  std::map<int32_t, int> looks_by_class;
  bool has_colour = false;
  for (const Sample& sample : samples) {
    if (looks_by_class[sample.label] == 3) continue;
    const Image kind = look_at(sample).kind;
    if (kind.channels == 0) continue;
    if (kind.is_deep() || kind.kind != Channels::Colour) return false;
    looks_by_class[sample.label] += 1;
    has_colour |= kind.colours() == 3;
  }
  return has_colour;
}

bool are_mostly_bands(const std::vector<Look>& looks) {
  const auto has_bands = [](const Look& look) { return look.kind.kind != Channels::Colour; };
  return 2 * std::ranges::count_if(looks, has_bands) > std::ssize(looks);
}

int64_t channels_for(const std::vector<Look>& looks) {
  std::map<int64_t, int64_t> counts;
  for (const Look& look : looks) counts[look.kind.colours()] += 1;
  if (!are_mostly_bands(looks)) return counts.size() == 1 && counts.contains(1) ? 1 : 3;
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

/// The extremes, unless stray pixels or a stray picture would squeeze the rest into under half of
/// the range. Pictures are set aside within their class, so that a rare class is not a stray.
ValueRange range_for(const std::map<int32_t, std::vector<Spread>>& by_class) {
  ValueRange all{kNoValue, -kNoValue};
  ValueRange most = all;
  for (const auto& [label, spreads] : by_class) {
    std::vector<float> lows;
    std::vector<float> highs;
    for (const Spread& spread : spreads) {
      all = all.joined(spread.all);
      lows.push_back(spread.most.low);
      highs.push_back(spread.most.high);
    }
    const size_t stray = spreads.size() < 10 ? 0 : 1 + spreads.size() / 100;
    most = most.joined({nth(lows, stray), nth(highs, highs.size() - 1 - stray)});
  }
  return with_some_span(most.span() > 0 && all.span() > 2 * most.span() ? most : all);
}

/// Colours share one range, which keeps their balance. Each band has its own.
std::vector<ValueRange> ranges_for(const std::vector<Look>& looks, int64_t count) {
  std::vector<std::map<int32_t, std::vector<Spread>>> spreads(count);
  for (const Look& look : looks) {
    if (look.spreads.empty() || (count > 1 && std::ssize(look.spreads) != count)) continue;
    Spread joint = look.spreads.front();
    for (const Spread& one : look.spreads)
      joint = {joint.all.joined(one.all), joint.most.joined(one.most)};
    for (int64_t c = 0; c < count; ++c)
      spreads[c][look.label].push_back(count > 1 ? look.spreads[c] : joint);
  }
  std::vector<ValueRange> ranges(spreads.front().empty() ? 0 : count);
  for (size_t c = 0; c < ranges.size(); ++c) ranges[c] = range_for(spreads[c]);
  return ranges;
}

}  // namespace

ImageSurvey survey_images(const Samples& samples) {
  if (starts_with_colour_photos(samples)) return {};
  std::vector<Look> looks(samples.size());
  parallel_for(std::ssize(samples), [&](int64_t i) { looks[i] = look_at(samples[i]); });
  std::erase_if(looks, [](const Look& look) { return look.kind.channels == 0; });

  ImageSurvey survey{channels_for(looks)};
  const auto deep =
      std::ranges::count_if(looks, [](const Look& look) { return look.kind.is_deep(); });
  if (2 * deep >= std::ssize(looks))
    survey.value_ranges = ranges_for(looks, are_mostly_bands(looks) ? survey.channels : 1);
  return survey;
}

std::optional<Size2> common_size(const Samples& samples, int64_t largest) {
  std::optional<Size2> size;
  for (const Sample& sample : samples) {
    try {
      const Image image = sample.load();
      if (std::max(image.height, image.width) > largest) return std::nullopt;
      if (size && (size->height != image.height || size->width != image.width)) return std::nullopt;
      size = Size2(image.height, image.width);
    } catch (const Error&) {
      continue;  // prepare_images reports it.
    }
  }
  return size;
}

}  // namespace fovea
