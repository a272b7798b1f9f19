// Files and folders are made under a temporary name and then renamed, so that they appear whole or
// not at all, even where several hosts share a file system that has no locks.
#pragma once

#include "tensor/support/files.h"

namespace fovea {

/// PATH.DIGITS.partial. The digits are random, since hosts and containers repeat process numbers.
Path partial_name(const Path& path);

/// Clears what killed processes left in one of Fovea's own folders. Only age can tell, because the
/// writer may be on another host.
void remove_abandoned_partials(const Path& folder);

/// A folder to fill, which is removed with the object unless it has moved into place.
class PartialFolder {
 public:
  explicit PartialFolder(const Path& destination);
  PartialFolder(const PartialFolder&) = delete;
  PartialFolder& operator=(const PartialFolder&) = delete;
  ~PartialFolder();

  Path path() const { return outer_ / "contents"; }
  /// Throws if the destination is there already, and not empty.
  void move_into_place() const;

 private:
  /// Goes missing if the folder was taken for abandoned, as while its process was suspended.
  Path witness() const { return outer_ / "witness"; }

  Path destination_;
  Path outer_;
};

}  // namespace fovea
