// No command replaces one of its inputs; nor, without --overwrite, a file whose name the user did
// not type. A command checks all its outputs before it writes the first.
#pragma once

#include <sys/types.h>

#include <set>

#include "experiments/cli/output.h"

namespace fovea::cli {

enum class NamedBy : uint8_t { User, Command };

class OutputGuard {
 public:
  /// An input may be a model as the user named it, which stands for its run's files too. Names that
  /// are no files are passed over.
  OutputGuard(const Session& session, const std::vector<Path>& inputs);

  void add_pictures(const std::vector<Path>& files);

  /// Throws unless the file may be written.
  void check(const Path& output, NamedBy named_by) const;
  /// For a page that only goes with a printed result. It warns if that cannot be written.
  bool allows_extra(const Path& output) const;
  bool allows(const Path& output, NamedBy named_by) const;

 private:
  void add(const Path& file);
  bool is_input(const Path& file) const;

  bool overwrite_;
  /// By device and inode, so that neither a link nor another spelling hides one.
  std::set<std::pair<dev_t, ino_t>> inputs_;
};

}  // namespace fovea::cli
