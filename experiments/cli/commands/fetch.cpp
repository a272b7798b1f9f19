#include <fmt/ranges.h>

#include "data/sets/named_datasets.h"
#include "experiments/cli/commands.h"
#include "experiments/cli/output.h"
#include "models/dog_app/cascade.h"
#include "models/pretrained.h"
#include "tensor/error.h"

namespace fovea::cli {
namespace {

struct FetchOptions {
  std::vector<std::string> names;
};

void add_fetch_options(CLI::App& app, FetchOptions& options) {
  app.add_option(
         "names", options.names,
         "Architectures, hf:ORG/NAME, data sets, or dogs for what that command needs [dogs]")
      ->default_str("");
}

[[noreturn]] void fail_unknown(const std::string& name) {
  std::vector<std::string_view> names{"hf:ORG/NAME", "dogs"};
  for (const NamedDataset& dataset : named_datasets()) names.emplace_back(dataset.name);
  for (const Architecture& architecture : architectures()) {
    if (!architecture.hub_weights.empty()) names.push_back(architecture.name);
  }
  fail("there is nothing to fetch for '{}': choose from {}", name, fmt::join(names, ", "));
}

Path fetch_one(const std::string& name) {
  if (name == "dogs") {
    fetch_face_cascade();
    return fetch_pretrained(hub_repository(kUsualDogDetector));
  }
  if (const NamedDataset* dataset = find_named_dataset(name)) return fetch_dataset(*dataset);
  const std::string repository = hub_repository(name);
  if (repository.empty()) fail_unknown(name);
  return fetch_pretrained(repository);
}

int run_fetch(const Session& session, const FetchOptions& options) {
  int status = 0;
  for (const std::string& name :
       options.names.empty() ? std::vector<std::string>{"dogs"} : options.names) {
    try {
      const Path path = fetch_one(name);
      report(session, {{"name", name}, {"path", path}, {"cache", cache_folder()}},
             fmt::format("{}: {}", name, path.string()));
    } catch (const Error& error) {
      print_problem("error", error.what());  // One failure does not stop the rest.
      status = 1;
    }
  }
  if (status == 0) {
    say(session,
        fmt::format("For an offline machine, copy {} there and point FOVEA_CACHE at the copy.",
                    cache_folder().string()));
  }
  return status;
}

}  // namespace

Command fetch_command() {
  return {"fetch", "Download weights and data into the cache, for use offline",
          "resnet50 cifar10 dogs", add_fetch_options, run_fetch};
}

}  // namespace fovea::cli
