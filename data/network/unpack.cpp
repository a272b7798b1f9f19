#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "data/network/download.h"
#include "tensor/error.h"

namespace fovea {
namespace {

[[noreturn]] void fail_in(archive* reader) {
  const char* cause = archive_error_string(reader);
  fail("{}", cause != nullptr ? cause : "it is damaged");
}

void extract_file(archive* reader, const Path& to) {
  create_directories(to.parent_path());
  std::ofstream out(to, std::ios::binary);
  std::string piece(size_t{1} << 16, '\0');
  while (const la_ssize_t count = archive_read_data(reader, piece.data(), piece.size())) {
    if (count < 0) fail_in(reader);
    out.write(piece.data(), count);
  }
  out.close();
  if (!out) fail("cannot write {}: {}", to.string(), std::strerror(errno));
}

/// With no links and no way up, nothing can land outside the folder.
void extract_entry(archive* reader, archive_entry* entry, const Path& folder) {
  const char* text = archive_entry_pathname(entry);
  const Path name = text != nullptr ? text : "";
  if (name.empty() || name.is_absolute() || std::ranges::count(name, Path("..")) > 0) {
    fail("its entry '{}' would land outside the folder", name.string());
  }
  if (archive_entry_filetype(entry) == AE_IFDIR) return;
  if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr) {
    fail("its entry '{}' is a link or a device, not a file", name.string());
  }
  extract_file(reader, folder / name);
}

void extract_all(const Path& file, const Path& folder) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                      archive_read_free);
  archive_read_support_filter_all(reader.get());
  archive_read_support_format_tar(reader.get());
  archive_read_support_format_zip(reader.get());
  if (archive_read_open_filename(reader.get(), file.c_str(), 1 << 16) != ARCHIVE_OK)
    fail_in(reader.get());
  while (true) {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(reader.get(), &entry);
    if (status == ARCHIVE_EOF) return;
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) fail_in(reader.get());
    extract_entry(reader.get(), entry, folder);
  }
}

}  // namespace

void unpack(const Path& archive, const Path& folder) {
  try {
    extract_all(archive, folder);
  } catch (const std::runtime_error& error) {
    fail("cannot unpack {}: {}", archive.string(), error.what());
  }
}

}  // namespace fovea
