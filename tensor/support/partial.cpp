#include "tensor/support/partial.h"

#include <chrono>
#include <random>

#include "tensor/error.h"

namespace fovea {

Path partial_name(const Path& path) {
  std::random_device entropy;
  return fmt::format("{}.{}.partial", path.string(), (uint64_t{entropy()} << 32) | entropy());
}

void remove_abandoned_partials(const Path& folder) {
  const auto yesterday = std::filesystem::file_time_type::clock::now() - std::chrono::hours(24);
  std::error_code error;  // The folder may be absent or read-only, and others may be clearing it.
  const std::filesystem::directory_iterator end;
  for (std::filesystem::directory_iterator entry(folder, error); entry != end;
       entry.increment(error)) {
    const Path& path = entry->path();
    if (path.extension() != ".partial" || last_write_time(path, error) > yesterday || error)
      continue;
    // Renamed first, so that a writer that wakes up finds none of its work, rather than some.
    const Path doomed = partial_name(folder / "abandoned");
    rename(path, doomed, error);
    remove_all(doomed, error);
  }
}

PartialFolder::PartialFolder(const Path& destination)
    : destination_(destination), outer_(partial_name(destination)) {
  create_directories(path());
  create_directory(witness());
}

PartialFolder::~PartialFolder() {
  std::error_code ignored;
  remove_all(outer_, ignored);
}

void PartialFolder::move_into_place() const {
  if (!exists(witness())) fail("{} was removed while it was being filled", outer_.string());
  rename(path(), destination_);
}

}  // namespace fovea
