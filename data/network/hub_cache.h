// Where the files of a repository on the hub lie on this machine.
#pragma once

#include <string>
#include <vector>

#include "tensor/support/files.h"

namespace fovea {

struct HubName {
  /// From ORG/NAME[@REVISION]. Throws unless the parts are safe in a URL and in a path.
  explicit HubName(const std::string& text);

  std::string repository;
  std::string revision = "main";  ///< With any slash as %2F.
};

bool is_commit_hash(const std::string& text);

/// $HF_HOME, or its default.
Path huggingface_home();

/// Fovea's cache and huggingface_hub's have one layout: snapshots/COMMIT holds the files of a
/// commit, and the file refs/REVISION names the commit at which a branch or a tag was last seen.
/// Fovea writes only to its own.
class HubCache {
 public:
  explicit HubCache(const HubName& name);

  /// For files whose commit is not recorded: those of a pinned model, and those put there by hand.
  Path plain_folder(const std::string& revision) const;
  Path own_snapshot(const std::string& commit) const { return own_ / "snapshots" / commit; }
  Path standard_snapshot(const std::string& commit) const {
    return standard_ / "snapshots" / commit;
  }
  bool is_standard(const Path& folder) const {
    return folder == standard_snapshot(folder.filename());
  }

  /// The folders that may hold a revision as it was last seen, best first.
  std::vector<Path> last_seen(const std::string& revision) const;
  /// Does nothing in a cache that is read-only.
  void record(const std::string& revision, const std::string& commit) const;

 private:
  Path own_;
  Path standard_;
};

/// Gives a file a second name, or else copies it. It appears whole or not at all.
void link_or_copy(const Path& from, const Path& to);

}  // namespace fovea
