#include "data/network/hub.h"

#include <algorithm>
#include <optional>
#include <set>

#include "data/network/download.h"
#include "data/network/hub_cache.h"
#include "data/support/text.h"
#include "tensor/support/partial.h"

namespace fovea {
namespace {

bool is_switched_on(const char* variable) {
  return std::set<std::string>{"1", "on", "yes", "true"}.contains(lowercase(environment(variable)));
}

bool is_offline() { return is_switched_on("HF_HUB_OFFLINE"); }

std::string endpoint() {
  const std::string url = environment("HF_ENDPOINT", "https://huggingface.co");
  return url.substr(0, url.find_last_not_of('/') + 1);
}

/// From the environment, or from where `hf auth login` left it.
std::string token() {
  if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  const Path file = environment("HF_TOKEN_PATH", huggingface_home() / "token");
  std::string text = trimmed(environment("HF_TOKEN", environment("HUGGING_FACE_HUB_TOKEN")));
  if (std::error_code unreadable; text.empty() && is_regular_file(file, unreadable))
    text = trimmed(read_file(file));
  if (!std::ranges::all_of(text, [](unsigned char letter) { return std::isgraph(letter) != 0; })) {
    fail("the token in HF_TOKEN or {} has a space or a line break in it", file.string());
  }
  return text;
}

bool has_sha256(const Path& file, const std::string& sha256) {
  try {
    return !sha256.empty() && sha256_of(file) == sha256;
  } catch (const Error&) {
    return false;  // A file that cannot be read is as good as none.
  }
}

/// One call of fetch_from_hub().
class Fetch {
 public:
  Fetch(const std::string& repository, const std::vector<HubFile>& files)
      : name_(repository),
        cache_(name_),
        files_(files),
        is_pinned_(!files.front().pinned_sha256.empty()),
        branch_(is_pinned_ ? "main" : name_.revision),
        plain_(cache_.plain_folder(branch_)) {}

  Path folder() const {
    Path found = is_pinned_ ? pinned_folder() : current_folder();
    if (!cache_.is_standard(found)) remove_abandoned_partials(found);
    return found;
  }

  Path in_own_cache(const Path& folder) const {
    if (!cache_.is_standard(folder)) return folder;
    Path copy = is_pinned_ ? plain_ : cache_.own_snapshot(folder.filename());
    for (const HubFile& file : files_) link_or_copy(folder / file.name, copy / file.name);
    if (!is_pinned_) cache_.record(name_.revision, folder.filename());
    return copy;
  }

 private:
  /// Pinned files never change, so a cache that has them settles it.
  Path pinned_folder() const {
    if (is_complete(plain_)) return plain_;
    if (const auto cached = first_complete(cache_.last_seen(name_.revision))) return *cached;
    for (const Path& folder : cache_.last_seen(branch_)) {
      const auto is_there = [&](const HubFile& file) {
        return has_sha256(folder / file.name, file.pinned_sha256);
      };
      if (std::ranges::all_of(files_, is_there)) return folder;
    }
    return fill(plain_, name_.revision);
  }

  /// A branch or a tag may have moved, so the hub is asked, and a cache serves if it cannot say.
  Path current_folder() const {
    const std::optional<Path> cached = first_complete(cache_.last_seen(name_.revision));
    if (cached && (is_offline() || is_commit_hash(name_.revision))) return *cached;
    if (is_commit_hash(name_.revision)) return snapshot(name_.revision);
    std::string commit;
    try {
      commit =
          describe(files_.front(), name_.revision, cached ? Retry::Never : Retry::WhileItMayHelp)
              .commit;
    } catch (const DownloadError& error) {
      const bool is_gone =
          error.hub_code == "RevisionNotFound" || error.hub_code == "EntryNotFound";
      if (!cached || (is_gone && *cached != plain_)) explain(files_.front(), name_.revision, error);
      if (!error.is_refusal)
        warn("using hf:{} as it is in the cache: {}", name_.repository, error.cause);
      return *cached;
    }
    if (is_commit_hash(commit)) return snapshot(commit);
    return cached ? refreshed(*cached) : fill(plain_, name_.revision);
  }

  Path snapshot(const std::string& commit) const {
    const Path own = cache_.own_snapshot(commit);
    std::optional<Path> folder = first_complete({own, cache_.standard_snapshot(commit)});
    try {
      if (!folder) folder = fill(own, commit);
    } catch (const DownloadError& error) {
      // The hub withholds or lacks a file that someone has supplied by hand.
      if (!error.is_refusal || !is_complete(plain_)) throw;
      return plain_;
    }
    cache_.record(name_.revision, commit);
    return *folder;
  }

  /// For a mirror that states no commits, the SHA-256 of the large file stands for one.
  Path refreshed(const Path& cached) const {
    const HubFile& large = files_.back();
    const std::string sha256 = stated_sha256(large, name_.revision);
    if (sha256.empty() || has_sha256(cached / large.name, sha256)) return cached;
    Path folder = fill(cache_.own_snapshot(sha256), name_.revision);
    cache_.record(name_.revision, sha256);
    return folder;
  }

  Path fill(const Path& folder, const std::string& revision) const {
    for (const HubFile& file : files_) {
      if (exists(folder / file.name) || reuse(file, revision, folder)) continue;
      try {
        download_at(revision, file, folder);
      } catch (const DownloadError& error) {
        explain(file, revision, error);
      } catch (const Error& error) {
        fail("cannot use hf:{}: {}", name_.repository, error.what());
      }
    }
    return folder;
  }

  /// Most commits leave the weights as they were.
  bool reuse(const HubFile& file, const std::string& revision, const Path& folder) const {
    if (!file.has_sha256) return false;
    std::vector<Path> others = cache_.last_seen(branch_);
    std::erase_if(others, [&](const Path& other) { return !is_readable(other / file.name); });
    if (others.empty()) return false;
    const std::string sha256 = is_pinned_ ? file.pinned_sha256 : stated_sha256(file, revision);
    const auto same = std::ranges::find_if(
        others, [&](const Path& other) { return has_sha256(other / file.name, sha256); });
    if (same == others.end()) return false;
    link_or_copy(*same / file.name, folder / file.name);
    return true;
  }

  /// A mirror may serve only branches. The pinned hash, or else the commit that the mirror states,
  /// then shows whether the branch has the same file.
  void download_at(const std::string& revision, const HubFile& file, const Path& folder) const {
    check_is_online();
    Download request{.url = url_of(file.name, revision),
                     .file = folder / file.name,
                     .sha256 = file.pinned_sha256,
                     .sha256_is_in_headers = file.has_sha256,
                     .token = token(),
                     .commit = !is_pinned_ && is_commit_hash(revision) ? revision : "",
                     .check = file.check};
    try {
      download(request);
    } catch (const DownloadError& error) {
      if (error.status == 0 || revision == branch_) throw;
      request.url = url_of(file.name, branch_);
      try {
        download(request);
      } catch (DownloadError& again) {
        if (again.status == 0)
          again.cause = fmt::format("{}; and on {}, {}", error.cause, branch_, again.cause);
        throw;
      }
    }
  }

  /// Advises a download by hand only where that could work.
  [[noreturn]] void explain(const HubFile& file, const std::string& revision,
                            const DownloadFailure& failure) const {
    const std::string url = url_of(file.name, revision);
    const bool is_absent = failure.status == 404;
    std::string message = fmt::format("cannot download {}: {}", url, failure.cause);
    if (const std::string other = is_absent ? other_format(file, revision) : ""; !other.empty()) {
      message = fmt::format("hf:{} has no {}, only {}, a format that Fovea lacks", name_.repository,
                            file.name, other);
    } else if (failure.hub_code == "RevisionNotFound") {
      message = fmt::format("hf:{} has no revision '{}'", name_.repository, name_.revision);
    } else if (!is_absent) {
      message += advice(file, revision);
    }
    throw DownloadError(message, failure);
  }

  std::string advice(const HubFile& failed, const std::string& revision) const {
    std::string text =
        ". To do it by hand, save that address as " + (plain_ / failed.name).string();
    for (const HubFile& file : files_) {
      if (&file != &failed && !(is_pinned_ && exists(plain_ / file.name)))
        text += fmt::format(", and {} beside it", url_of(file.name, revision));
    }
    return text;
  }

  /// The first that the repository has, or nothing.
  std::string other_format(const HubFile& file, const std::string& revision) const {
    if (is_pinned_) return "";
    const auto is_there = [&](const std::string& other) {
      try {
        const RemoteFile remote = describe({other}, revision, Retry::Never);
        return !remote.commit.empty() || !remote.sha256.empty();
      } catch (const DownloadError&) {
        return false;
      }
    };
    const auto found = std::ranges::find_if(file.other_formats, is_there);
    return found == file.other_formats.end() ? "" : *found;
  }

  /// Empty if the hub does not say.
  std::string stated_sha256(const HubFile& file, const std::string& revision) const {
    try {
      return describe(file, revision, Retry::Never).sha256;
    } catch (const DownloadError&) {
      return "";
    }
  }

  RemoteFile describe(const HubFile& file, const std::string& revision, Retry retry) const {
    check_is_online();
    return describe_remote(url_of(file.name, revision), token(), retry);
  }

  static void check_is_online() {
    const char* cause = "it is not in the cache, and HF_HUB_OFFLINE is set";
    if (is_offline()) throw DownloadError(cause, {cause, /*is_refusal=*/true});
  }

  std::string url_of(const std::string& file, const std::string& revision) const {
    return fmt::format("{}/{}/resolve/{}/{}", endpoint(), name_.repository, revision, file);
  }

  static bool is_readable(const Path& file) { return std::ifstream(file).is_open(); }

  bool is_complete(const Path& folder) const {
    return std::ranges::all_of(
        files_, [&](const HubFile& file) { return is_readable(folder / file.name); });
  }

  std::optional<Path> first_complete(const std::vector<Path>& folders) const {
    const auto found =
        std::ranges::find_if(folders, [&](const Path& one) { return is_complete(one); });
    return found != folders.end() ? std::optional(*found) : std::nullopt;
  }

  HubName name_;
  HubCache cache_;
  const std::vector<HubFile>& files_;
  bool is_pinned_;
  std::string branch_;  ///< The revision, or main for a pinned commit.
  Path plain_;
};

}  // namespace

Path fetch_from_hub(const std::string& repository, const std::vector<HubFile>& files,
                    StandardCache standard_cache) {
  const Fetch fetch(repository, files);
  const Path folder = fetch.folder();
  return standard_cache == StandardCache::Copy ? fetch.in_own_cache(folder) : folder;
}

}  // namespace fovea
