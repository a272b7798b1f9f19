#include "tensor/support/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tensor/error.h"
#include "tensor/support/partial.h"

namespace fovea {

std::ifstream open_file(const Path& path) {
  std::error_code ignored;  // Opening says why.
  const auto status = std::filesystem::status(path, ignored);
  if (is_directory(status)) fail("cannot read {}: it is a folder", path.string());
  if (is_other(status)) fail("cannot read {}: it is a pipe or a device", path.string());
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("cannot read {}: {}", path.string(), std::strerror(errno));
  return file;
}

std::string read_file(const Path& path, int64_t most_megabytes) {
  std::ifstream file = open_file(path);
  const auto size = static_cast<int64_t>(file_size(path));
  if (size > most_megabytes * 1'000'000)
    fail("cannot read {}: it is over the limit of {} MB", path.string(), most_megabytes);
  std::string bytes(size, '\0');
  if (!file.read(bytes.data(), std::ssize(bytes))) fail("cannot read all of {}", path.string());
  return bytes;
}

void write_file(const Path& path, const std::vector<std::string_view>& pieces) {
  const Path partial = partial_name(path);
  std::FILE* file = std::fopen(partial.c_str(), "wbx");
  if (file == nullptr) fail("cannot write {}: {}", path.string(), std::strerror(errno));

  const auto write = [&](std::string_view piece) {
    return std::fwrite(piece.data(), 1, piece.size(), file) == piece.size();
  };
  const bool synced =
      std::ranges::all_of(pieces, write) && std::fflush(file) == 0 && fsync(fileno(file)) == 0;
  if (std::fclose(file) == 0 && synced && std::rename(partial.c_str(), path.c_str()) == 0) {
    const int folder = open(absolute(path).parent_path().c_str(), O_RDONLY | O_CLOEXEC);
    fsync(folder);  // The new name is part of the folder.
    close(folder);
    return;
  }

  const std::string cause = std::strerror(errno);
  std::remove(partial.c_str());
  fail("cannot write {}: {}", path.string(), cause);
}

std::string environment(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

Path user_cache_folder() {
  return environment("XDG_CACHE_HOME", environment("HOME", ".") + "/.cache");
}

Path cache_folder() { return environment("FOVEA_CACHE", user_cache_folder() / "fovea"); }

}  // namespace fovea
