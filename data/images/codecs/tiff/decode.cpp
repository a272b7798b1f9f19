// What a TIFF's samples and pages mean.
#include <cstdlib>

#include "data/images/codecs/tiff/file.h"
#include "data/images/colour.h"
#include "data/images/depth.h"
#include "tensor/error.h"

namespace fovea::codecs {
namespace {

uint16_t photometric_of(const Tiff& tiff) {
  uint16_t photometric = PHOTOMETRIC_MINISBLACK;
  TIFFGetField(tiff.get(), TIFFTAG_PHOTOMETRIC, &photometric);
  return photometric;
}

/// What the first sample after the colours is.
uint16_t extra_sample_of(const Tiff& tiff) {
  const std::vector<uint16_t> extras = tiff.list<uint16_t, uint16_t>(TIFFTAG_EXTRASAMPLES);
  return extras.empty() ? EXTRASAMPLE_UNSPECIFIED : extras.front();
}

std::string colour_profile(const Tiff& tiff) {
  const std::vector<char> profile = tiff.list<uint32_t, char>(TIFFTAG_ICCPROFILE);
  const float* primaries = nullptr;
  if (!profile.empty() || TIFFGetField(tiff.get(), TIFFTAG_PRIMARYCHROMATICITIES, &primaries) == 0)
    return {profile.begin(), profile.end()};
  Chromaticities xy = kSrgbPrimaries;
  std::copy_n(primaries, 6, xy.begin() + 2);
  if (const float* white = nullptr; TIFFGetField(tiff.get(), TIFFTAG_WHITEPOINT, &white) != 0)
    std::copy_n(white, 2, xy.begin());
  return profile_from_gamma(xy, std::nullopt, /*is_grey=*/false);
}

/// Samples beyond the colours are alpha only if the tags say so.
Image with_colours(const Tiff& tiff, Image image, int64_t colours) {
  const uint16_t extra = extra_sample_of(tiff);
  if (image.channels > colours + (extra == EXTRASAMPLE_UNSPECIFIED ? 0 : 1)) {
    image.kind = colours == 3 ? Channels::RgbAndBands : Channels::Bands;
    return image;
  }
  image.kind = Channels::Colour;
  if (image.has_alpha() && extra == EXTRASAMPLE_ASSOCALPHA) divide_by_alpha(image);
  return without_unused_alpha(std::move(image));
}

Image through_palette(const Tiff& tiff, const Image& indices) {
  const uint16_t* red = nullptr;
  const uint16_t* green = nullptr;
  const uint16_t* blue = nullptr;
  if (TIFFGetField(tiff.get(), TIFFTAG_COLORMAP, &red, &green, &blue) == 0)
    fail("its palette is missing");
  const std::array palette{red, green, blue};
  const size_t entries = size_t{1} << tiff.field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  // The standard has 16 bits for each entry, but some programs write 8.
  const bool is_wide = std::ranges::any_of(palette, [&](const uint16_t* levels) {
    return *std::max_element(levels, levels + entries) > 255;
  });
  Image rgb(indices.height, indices.width, 3);
  for (size_t i = 0; i < rgb.pixels.size(); ++i)
    rgb.pixels[i] = palette[i % 3][indices.pixels[i / 3 * indices.channels]] >> (is_wide ? 8 : 0);
  return rgb;
}

Image inverted(Image image) {
  const float white = image.depth == Depth::I16 ? -1 : opaque_alpha(image);
  with_value_type(image.depth, [&]<class T>(T) {
    const std::span<T> values = image.values<T>();
    for (size_t i = 0; i < values.size(); i += image.channels)
      values[i] = nearest<T>(white - values[i]);
  });
  return image;
}

/// TIFF's a and b are signed, and ICC's are offset by half their range.
Image with_icc_lab(Image lab) {
  for (size_t i = 0; i < lab.pixels.size(); i += lab.pixel_bytes()) {
    for (const int64_t axis : {1, 2}) lab.pixels[i + (axis + 1) * size_of(lab.depth) - 1] ^= 0x80;
  }
  return lab;
}

/// GDAL names, as text, the value of pixels that were not measured. Among floats they become NaN.
void clear_missing_values(const Tiff& tiff, Image& samples) {
  const TIFFField* field = TIFFFindField(tiff.get(), TIFFTAG_GDAL_NODATA, TIFF_ASCII);
  if (field == nullptr || samples.depth != Depth::F32) return;
  // A libtiff that does not know the tag gives its length too.
  uint32_t length = 0;
  const char* text = nullptr;
  if (TIFFFieldPassCount(field) != 0) {
    TIFFGetField(tiff.get(), TIFFTAG_GDAL_NODATA, &length, &text);
  } else {
    TIFFGetField(tiff.get(), TIFFTAG_GDAL_NODATA, &text);
  }
  if (text == nullptr) return;
  const std::string number = length > 0 ? std::string(text, length) : text;
  std::ranges::replace(samples.values<float>(), std::strtof(number.c_str(), nullptr),
                       std::numeric_limits<float>::quiet_NaN());
}

Image interpret(const Tiff& tiff, Image samples) {
  clear_missing_values(tiff, samples);
  const uint16_t photometric = photometric_of(tiff);
  if (photometric == PHOTOMETRIC_PALETTE && !samples.is_deep())
    return through_palette(tiff, samples);
  if (!samples.is_deep() && samples.stated_white > 0)
    samples = rescaled(samples, nominal_range(samples), Depth::U8);

  // With more than 8 bits, a palette only tints measurements for display.
  if (photometric == PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_PALETTE)
    return with_colours(tiff, std::move(samples), 1);
  if (photometric == PHOTOMETRIC_MINISWHITE)
    return inverted(with_colours(tiff, std::move(samples), 1));
  if ((photometric == PHOTOMETRIC_RGB || photometric == PHOTOMETRIC_YCBCR) && samples.channels >= 3)
    return with_colours(tiff, std::move(samples), 3);

  const bool is_unsigned = samples.depth == Depth::U8 || samples.depth == Depth::U16;
  if (photometric == PHOTOMETRIC_SEPARATED && samples.channels >= 4 && is_unsigned)
    return srgb_from_cmyk(channels_of(samples, 0, 4), colour_profile(tiff));
  if ((photometric == PHOTOMETRIC_CIELAB || photometric == PHOTOMETRIC_ICCLAB) &&
      samples.channels >= 3 && is_unsigned)
    return srgb_from_lab(photometric == PHOTOMETRIC_CIELAB ? with_icc_lab(samples) : samples);
  fail("it is a TIFF of photometric interpretation {} with {} channels, which is not supported",
       photometric, samples.channels);
}

/// Subsampled YCbCr and LogLuv have no samples for each pixel, so only libtiff can show them.
bool needs_rendering(const Tiff& tiff) {
  const uint16_t photometric = photometric_of(tiff);
  if (photometric != PHOTOMETRIC_YCBCR)
    return photometric == PHOTOMETRIC_LOGL || photometric == PHOTOMETRIC_LOGLUV;
  const bool is_plain_jpeg = tiff.field<uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG &&
                             tiff.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG;
  return !is_plain_jpeg || TIFFSetField(tiff.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB) == 0;
}

Image rendered(const Tiff& tiff) {
  check_size(tiff.height(), tiff.width());
  Image image(tiff.height(), tiff.width(), 4);
  // Asked for the file's own orientation, it moves nothing. It can mirror, but not turn.
  tiff.check(TIFFReadRGBAImageOriented(
                 tiff.get(), image.width, image.height, image.at<uint32_t>(0, 0),
                 tiff.field<uint16_t>(TIFFTAG_ORIENTATION), /*stop at an error=*/1) != 0);
  divide_by_alpha(image);
  return without_unused_alpha(std::move(image));
}

bool is_thumbnail_or_mask(const Tiff& tiff) {
  return (tiff.field<uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
}

/// The numbers of the pages that are not thumbnails, masks or the smaller levels of a pyramid.
std::vector<tdir_t> full_pages(const Tiff& tiff) {
  if (is_thumbnail_or_mask(tiff))
    fail("it begins with a thumbnail, as a camera's raw file does: export it as a picture");
  const int64_t pixels = tiff.height() * tiff.width();
  std::vector<tdir_t> pages{0};
  for (tdir_t page = 1; TIFFReadDirectory(tiff.get()) != 0; ++page) {
    if (!is_thumbnail_or_mask(tiff) && tiff.height() * tiff.width() > pixels / 2)
      pages.push_back(page);
  }
  tiff.check(TIFFSetDirectory(tiff.get(), 0) != 0);
  return pages;
}

/// The number after `key`, or 1.
int64_t count_in(const std::string& text, std::string_view key) {
  const size_t at = text.find(key);
  return at == std::string::npos ? 1 : std::strtoll(&text[at + key.size()], nullptr, 10);
}

/// Pages may as well be slices, or the frames of a film. ImageJ, OME and tifffile say which.
void check_pages_are_channels(const Tiff& tiff, int64_t pages) {
  const char* description = tiff.field<const char*>(TIFFTAG_IMAGEDESCRIPTION);
  const std::string text = description != nullptr ? description : "";
  const int64_t planes = std::max(pages, count_in(text, "\nimages="));
  const bool are_channels = count_in(text, "\nchannels=") == pages ||
                            count_in(text, "SizeC=\"") == pages ||
                            text.find(R"("axes": "CYX")") != std::string::npos;
  if (planes == 1 ||
      (are_channels && planes == pages && tiff.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) == 1))
    return;
  fail(
      "it is a stack of {} pages, and does not say that they are channels, and not slices or "
      "frames: save it as an ImageJ image with channels, or each page as a file",
      planes);
}

Image read_pages_as_bands(const Tiff& tiff, const std::vector<tdir_t>& pages) {
  const int64_t channels = std::ssize(pages);
  if (channels > kMostChannels)
    fail("its {} channels are over the limit of {}", channels, kMostChannels);
  Image bands;
  for (int64_t channel = 0; channel < channels; ++channel) {
    tiff.check(TIFFSetDirectory(tiff.get(), pages[channel]) != 0);
    const Image plane = read_samples(tiff);
    if (channel == 0) {
      check_size(plane.height, plane.width, channels * plane.pixel_bytes());
      bands = Image(plane.height, plane.width, channels, plane.depth, Channels::Bands);
      if (plane.is_deep()) bands.stated_white = plane.stated_white;
    }
    if (plane.height != bands.height || plane.width != bands.width || plane.depth != bands.depth ||
        plane.channels != 1)
      fail("its channels differ in size or in depth");
    set_channels(bands, channel, plane);
  }
  return bands;
}

}  // namespace

Decoded decode_tiff(const File& file) {
  const Tiff tiff(file.bytes, "r");
  const std::vector<tdir_t> pages = full_pages(tiff);
  check_pages_are_channels(tiff, std::ssize(pages));
  Decoded decoded{{}, tiff.field<uint16_t>(TIFFTAG_ORIENTATION), colour_profile(tiff)};
  if (pages.size() > 1) {
    decoded.image = read_pages_as_bands(tiff, pages);
  } else {
    decoded.image = needs_rendering(tiff) ? rendered(tiff) : interpret(tiff, read_samples(tiff));
  }
  if (!describes(decoded.colour_profile, decoded.image)) decoded.colour_profile.clear();
  return decoded;
}

Decoded render_tiff(const File& file) {
  const Tiff tiff(file.bytes, "r");
  const int bits =
      tiff.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) * tiff.field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const auto tile_width = tiff.field<uint32_t>(TIFFTAG_TILEWIDTH);
  const bool misreads_last_tiles = photometric_of(tiff) <= PHOTOMETRIC_MINISBLACK && bits > 8 &&
                                   tile_width > 0 && tiff.width() % tile_width != 0;
  if (misreads_last_tiles || is_thumbnail_or_mask(tiff)) fail("libtiff cannot show it");
  return {rendered(tiff), tiff.field<uint16_t>(TIFFTAG_ORIENTATION)};
}

}  // namespace fovea::codecs
