#include "data/images/codecs/tiff/file.h"

#include "tensor/error.h"

namespace fovea::codecs {

struct TiffCallbacks {
  static Tiff& self(void* erased) { return *static_cast<Tiff*>(erased); }

  static tmsize_t read(void* tiff, void* to, tmsize_t count) {
    Tiff& file = self(tiff);
    if (file.position_ > file.bytes_.size()) return 0;
    const size_t got = file.bytes_.copy(static_cast<char*>(to), count, file.position_);
    file.position_ += got;
    return static_cast<tmsize_t>(got);
  }
  static tmsize_t write(void* tiff, void* from, tmsize_t count) {
    Tiff& file = self(tiff);
    if (file.written_.size() < file.position_) file.written_.resize(file.position_);
    file.bytes_ = file.written_.replace(file.position_, count, static_cast<char*>(from), count);
    file.position_ += count;
    return count;
  }
  static toff_t seek(void* tiff, toff_t offset, int origin) {
    if (origin == SEEK_CUR) offset += self(tiff).position_;
    if (origin == SEEK_END) offset += size(tiff);
    return self(tiff).position_ = offset;
  }
  static toff_t size(void* tiff) { return self(tiff).bytes_.size(); }
  static int close(void* /*tiff*/) { return 0; }

  // These two return 1 so that libtiff does not print the message.
  static int on_error(TIFF* /*handle*/, void* tiff, const char* /*module*/, const char* format,
                      va_list values) {
    std::vsnprintf(self(tiff).error_.data(), self(tiff).error_.size(), format, values);
    return 1;
  }
  /// The JPEG and fax decoders only warn of damage, and make up what is missing.
  static int on_warning(TIFF* handle, void* tiff, const char* module, const char* format,
                        va_list values) {
    const std::string_view source = module != nullptr ? module : "";
    if (source != "JPEGLib" && !source.starts_with("Fax")) return 1;
    on_error(handle, tiff, module, format, values);
    self(tiff).has_lost_pixels_ |=
        std::string_view(self(tiff).error_.data()).find("extraneous") == std::string_view::npos;
    return 1;
  }
};

Tiff::Tiff(std::string_view bytes, const char* mode) : bytes_(bytes) {
  using Calls = TiffCallbacks;
  const auto options = owned(TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), Calls::on_error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), Calls::on_warning, this);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), 8 * kMostPixels);
  tiff_.reset(TIFFClientOpenExt("TIFF", mode, this, Calls::read, Calls::write, Calls::seek,
                                Calls::close, Calls::size, nullptr, nullptr, options.get()));
  check(tiff_ != nullptr);
}

void Tiff::check(bool succeeded) const {
  if (!succeeded || has_lost_pixels_) fail("libtiff cannot decode it: {}", error_.data());
}

std::string Tiff::take_written() {
  check(TIFFFlush(get()) != 0);
  tiff_.reset();
  return std::move(written_);
}

}  // namespace fovea::codecs
