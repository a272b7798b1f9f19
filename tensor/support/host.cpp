#include "tensor/support/host.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <new>
#include <optional>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

namespace fovea {
namespace {

/// From a file with lines such as "anon 4096".
std::optional<int64_t> number_after(const std::string& key, const Path& file) {
  std::ifstream words(file);
  int64_t number = 0;
  for (std::string word; words >> word;) {
    if (word == key && words >> number) return number;
  }
  return std::nullopt;
}

/// Cached files are not counted as used, because the system drops them when it must.
std::optional<int64_t> room_in(const Path& group) {
  for (const auto& [limit_file, used] :
       {std::pair("memory.max", "anon"), {"memory.limit_in_bytes", "total_rss"}}) {
    if (int64_t limit = 0; std::ifstream(group / limit_file) >> limit)
      return limit - number_after(used, group / "memory.stat").value_or(0);
  }
  return std::nullopt;
}

}  // namespace

std::vector<Path> control_groups(const Path& root) {
  std::vector<Path> folders;
  std::ifstream groups(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  for (std::string path; std::getline(groups, number, ':') &&
                         std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    // A container sees its own group at the top, whatever the path says.
    for (Path group = path;; group = group.parent_path()) {
      folders.push_back(root / "sys/fs/cgroup" / controllers / group.relative_path());
      if (!group.has_relative_path()) break;
    }
  }
  return folders;
}

int64_t available_memory(const Path& root) {
  constexpr int64_t kUnknown = int64_t{1} << 40;
  const Path system = root / "proc/meminfo";
  int64_t least = 1024 * (number_after("MemAvailable:", system).value_or(kUnknown) +
                          number_after("SwapFree:", system).value_or(0));
  for (const Path& group : control_groups(root))
    least = std::min(least, room_in(group).value_or(least));
  return std::max<int64_t>(least, 0);
}

void require_memory(int64_t bytes) {
  constexpr int64_t kWorthAsking = int64_t{64} << 20;
  if (bytes > kWorthAsking && bytes > available_memory()) throw std::bad_alloc();
}

#ifdef __APPLE__
Path program_file() {
  uint32_t room = 4096;
  std::string name(room, '\0');
  _NSGetExecutablePath(name.data(), &room);
  return std::filesystem::canonical(name.c_str());
}

const char* invocation_name() { return getprogname(); }
#else
Path program_file() { return std::filesystem::read_symlink("/proc/self/exe"); }
const char* invocation_name() { return program_invocation_name; }
#endif

}  // namespace fovea
