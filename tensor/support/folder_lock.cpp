// NFS, Lustre and GPFS pass a lock to other hosts only if it is on a file that is open for writing.
// A lock on the folder itself would stay on one host.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "tensor/error.h"
#include "tensor/support/files.h"

namespace fovea {
namespace {

constexpr const char* kLockFileName = ".fovea.lock";
constexpr int kOpenFlags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
constexpr mode_t kForEveryone = 0666;

/// Returns errno, or 0. A record lock is the kind that most cluster file systems share. On the BSDs
/// and macOS, flock is the same kind.
int lock_descriptor(int descriptor, bool waits) {
#ifdef __linux__
  struct flock whole_file = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  if (fcntl(descriptor, waits ? F_OFD_SETLKW : F_OFD_SETLK, &whole_file) == 0) return 0;
  if (errno != EINVAL) return errno;
#endif
  return flock(descriptor, waits ? LOCK_EX : LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
}

/// It opens the name, because NFS may answer a stat from its cache.
bool still_names(const Path& file, int descriptor) {
  const int reopened = open(file.c_str(), kOpenFlags);
  if (reopened < 0) return false;
  struct stat ours = {};
  struct stat named = {};
  const bool is_same =
      fstat(descriptor, &ours) == 0 && fstat(reopened, &named) == 0 && ours.st_ino == named.st_ino;
  close(reopened);
  return is_same;
}

}  // namespace

FolderLock::FolderLock(const Path& folder) {
  std::error_code error;
  create_directories(folder, error);
  if (error) fail("cannot create {}: {}", folder.string(), error.message());
  if (access(folder.c_str(), W_OK) != 0) {
    fail("cannot write to {}: {}", folder.string(), std::strerror(errno));
  }
  file_ = absolute(folder) / kLockFileName;
}

FolderLock::~FolderLock() {
  if (descriptor_ < 0) return;
  if (still_names(file_, descriptor_)) unlink(file_.c_str());
  close(descriptor_);
}

bool FolderLock::try_lock() const { return acquire(/*waits=*/false); }

void FolderLock::lock() const { acquire(/*waits=*/true); }

// A holder removes the file before it lets go, so a lock counts only if its file still has the
// name. The tries are limited for file systems whose inode numbers change.
bool FolderLock::acquire(bool waits) const {
  constexpr int kMostTries = 10'000;
  for (int tries = 1; descriptor_ < 0; ++tries) {
    const int descriptor = open(file_.c_str(), kOpenFlags | O_CREAT, kForEveryone);
    if (descriptor < 0 && errno == ESTALE && tries < kMostTries) continue;
    if (descriptor < 0) fail("cannot lock {}: {}", file_.string(), std::strerror(errno));
    fchmod(descriptor, kForEveryone);  // Several users may share the folder.
    const int error = lock_descriptor(descriptor, waits);
    const bool is_taken = !waits && (error == EWOULDBLOCK || error == EACCES);
    if (!is_taken && error != EINTR && (tries >= kMostTries || still_names(file_, descriptor))) {
      descriptor_ = descriptor;
    } else {
      close(descriptor);
      if (is_taken) return false;
    }
  }
  return true;
}

}  // namespace fovea
