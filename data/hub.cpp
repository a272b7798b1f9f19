#include "data/hub.h"

#include <algorithm>
#include <set>

#include "data/download.h"
#include "data/text.h"

namespace fovea {
namespace {

bool is_plain_word(std::string_view word) {
  return !word.empty() && !word.starts_with('.') &&
         std::ranges::all_of(word, [](unsigned char letter) {
           return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
         });
}

/// The name goes into a URL and a path.
void check_name(std::string_view repository) {
  const size_t slash = repository.find('/');
  if (slash != std::string_view::npos && is_plain_word(repository.substr(0, slash)) &&
      is_plain_word(repository.substr(slash + 1)))
    return;
  fail("'hf:{}' is not hf:ORG/NAME, as in hf:timm/resnet18.a1_in1k", repository);
}

bool is_offline() {
  return std::set<std::string>{"1", "on", "yes", "true"}.contains(
      lowercase(environment("HF_HUB_OFFLINE")));
}

std::string endpoint() {
  const std::string url = environment("HF_ENDPOINT", "https://huggingface.co");
  return url.substr(0, url.find_last_not_of('/') + 1);
}

/// From the environment, or from where `hf auth login` left it.
std::string token() {
  const Path home = environment("HF_HOME", user_cache_folder() / "huggingface");
  const Path file = environment("HF_TOKEN_PATH", home / "token");
  std::string text = trimmed(environment("HF_TOKEN"));
  if (std::error_code unreadable; text.empty() && is_regular_file(file, unreadable))
    text = trimmed(read_file(file));
  if (!std::ranges::all_of(text, [](unsigned char letter) { return std::isgraph(letter) != 0; })) {
    fail("the token in HF_TOKEN or {} has a space or a line break in it", file.string());
  }
  return text;
}

}  // namespace

Path fetch_from_hub(const std::string& repository, const std::vector<HubFile>& files) {
  check_name(repository);
  Path folder = cache_folder() / "hub" / repository;
  const auto url_of = [&](const HubFile& file) {
    return fmt::format("{}/{}/resolve/main/{}", endpoint(), repository, file.name);
  };
  for (auto file = files.begin(); file != files.end(); ++file) {
    const Path path = folder / file->name;
    if (exists(path)) continue;
    try {
      if (is_offline())
        fail_download(url_of(*file), path, "it is not in the cache, and HF_HUB_OFFLINE is set");
      download({url_of(*file), path, {}, file->has_sha256, token(), file->check});
    } catch (const Error& error) {
      std::string message = error.what();
      while (++file != files.end()) {
        if (!exists(folder / file->name))
          message += fmt::format(", and {} beside it", url_of(*file));
      }
      throw Error(message);
    }
  }
  return folder;
}

}  // namespace fovea
