#include "data/network/hub_cache.h"

#include <algorithm>

#include "tensor/error.h"
#include "tensor/support/partial.h"

namespace fovea {
namespace {

bool is_plain_word(std::string_view word, std::string_view signs = "-_.") {
  return !word.empty() && !word.starts_with('.') && std::ranges::all_of(word, [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           signs.find(letter) != std::string_view::npos;
  });
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

/// huggingface_hub expands a tilde that the shell has left.
Path folder_from(const char* variable, const Path& otherwise) {
  const std::string folder = environment(variable, otherwise);
  return folder.starts_with("~/") ? environment("HOME") + folder.substr(1) : folder;
}

Path standard_cache() {
  return folder_from("HF_HUB_CACHE",
                     folder_from("HUGGINGFACE_HUB_CACHE", huggingface_home() / "hub"));
}

/// Empty if there is none.
std::string commit_in(const Path& ref) {
  std::string commit;
  std::ifstream(ref) >> commit;
  return is_plain_word(commit) ? commit : "";
}

}  // namespace

HubName::HubName(const std::string& text) : repository(text.substr(0, text.find('@'))) {
  if (repository != text) revision = replaced(text.substr(repository.size() + 1), "%2F", "/");
  const size_t slash = repository.find('/');
  if (slash == std::string::npos || !is_plain_word(repository.substr(0, slash)) ||
      !is_plain_word(repository.substr(slash + 1)) || !is_plain_word(revision, "-_./+") ||
      revision.starts_with('/') || revision.find("..") != std::string::npos) {
    fail("'hf:{}' is not hf:ORG/NAME or hf:ORG/NAME@REVISION, as in hf:timm/resnet18.a1_in1k",
         text);
  }
  revision = replaced(revision, "/", "%2F");
}

bool is_commit_hash(const std::string& text) {
  constexpr size_t kDigits = 40;
  return text.size() == kDigits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

Path huggingface_home() { return folder_from("HF_HOME", user_cache_folder() / "huggingface"); }

HubCache::HubCache(const HubName& name)
    : own_(cache_folder() / "hub" / name.repository),
      standard_(standard_cache() / ("models--" + replaced(name.repository, "/", "--"))) {}

Path HubCache::plain_folder(const std::string& revision) const {
  return revision == "main" ? own_ : Path(own_.string() + "@" + revision);
}

std::vector<Path> HubCache::last_seen(const std::string& revision) const {
  if (is_commit_hash(revision))
    return {own_snapshot(revision), plain_folder(revision), standard_snapshot(revision)};
  std::vector<Path> folders;
  if (const std::string commit = commit_in(own_ / "refs" / revision); !commit.empty())
    folders = {own_snapshot(commit), standard_snapshot(commit)};
  folders.push_back(plain_folder(revision));
  const std::string commit = commit_in(standard_ / "refs" / replaced(revision, "%2F", "/"));
  if (!commit.empty()) folders.push_back(standard_snapshot(commit));
  return folders;
}

void HubCache::record(const std::string& revision, const std::string& commit) const {
  const Path ref = own_ / "refs" / revision;
  if (revision == commit || commit_in(ref) == commit) return;
  try {
    create_directories(ref.parent_path());
    write_file(ref, {commit});
  } catch (const std::runtime_error&) {
    return;  // The files serve all the same.
  }
}

void link_or_copy(const Path& from, const Path& to) {
  const PartialFolder partial(to);
  const Path file = partial.path() / to.filename();
  std::error_code cannot_link;
  create_hard_link(canonical(from), file, cannot_link);
  if (cannot_link) copy_file(from, file);
  rename(file, to);
}

}  // namespace fovea
