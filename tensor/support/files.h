#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

namespace fovea {

using Path = std::filesystem::path;

/// These throw an Error that names the path and the cause.
std::ifstream open_file(const Path& path);
std::string read_file(const Path& path, int64_t most_megabytes = 2000);

/// Writes the pieces beside `path`, syncs them and renames, so that a crash or a full disk leaves
/// the old file whole.
void write_file(const Path& path, const std::vector<std::string_view>& pieces);

/// Creates a folder if need be, and keeps other locks off it, from any host, through a hidden file
/// that goes with the lock. The system drops the lock when the process ends, however it ends. Some
/// cluster file systems have no locks, and there every attempt succeeds.
class FolderLock {
 public:
  explicit FolderLock(const Path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  /// False if another process holds it.
  bool try_lock() const;
  void lock() const;

 private:
  bool acquire(bool waits) const;

  Path file_;
  mutable int descriptor_ = -1;  ///< Open while the lock is held.
};

/// An environment variable, or `otherwise` if it is unset or empty.
std::string environment(const char* name, const std::string& otherwise = "");

/// $XDG_CACHE_HOME or ~/.cache, where every program keeps a folder.
Path user_cache_folder();

/// $FOVEA_CACHE, or `fovea` in the user's cache folder. It may not exist yet.
Path cache_folder();

}  // namespace fovea
