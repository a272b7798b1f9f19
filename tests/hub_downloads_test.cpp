#include <map>
#include <regex>

#include "data/network/client.h"
#include "data/network/download.h"
#include "data/network/hub.h"
#include "models/classifiers/imagenet.h"
#include "models/pretrained.h"
#include "tests/command.h"
#include "tests/dog_fixtures.h"
#include "tests/server.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("hub_downloads");

using Files = std::map<std::string, std::string>;

std::string commit(char digit) { return std::string(40, digit); }

std::string hash_of(const std::string& bytes) {
  const TempFolder folder;
  write_file(folder / "file", {bytes});
  return sha256_of(folder / "file");
}

/// A hub with one repository, under any name, and empty caches.
struct Hub {
  Hub() { push('1', {{"config", "c1"}, {"weights", "w1"}}); }

  void push(char digit, const Files& files, const std::string& branch = "main") {
    const std::scoped_lock lock(mutex);
    commits[commit(digit)] = files;
    refs[branch] = commit(digit);
  }

  /// `handler` may answer a request in the hub's place, or return nothing.
  void intercept(const Server::Handler& handler) {
    const std::scoped_lock lock(mutex);
    interceptor = handler;
  }

  std::string answer(const std::string& request) {
    const std::scoped_lock lock(mutex);
    if (std::string other = interceptor ? interceptor(request) : ""; !other.empty()) return other;
    std::smatch match;
    std::regex_search(request, match, std::regex("/resolve/([^/]+)/(\\S+)"));
    const std::string at = refs.contains(match[1]) ? refs[match[1]] : match[1].str();
    if (!commits.contains(at)) return reply(404, "", "X-Error-Code: RevisionNotFound\r\n");
    if (!commits[at].contains(match[2])) return reply(404, "", "X-Error-Code: EntryNotFound\r\n");
    const std::string& body = commits[at][match[2]];
    return reply(200, body,
                 fmt::format("X-Repo-Commit: {}\r\nETag: \"{}\"\r\n", at, hash_of(body)));
  }

  static std::string contents(const Path& folder) {
    return read_file(folder / "config") + read_file(folder / "weights");
  }
  static std::string fetch(const std::string& revision = "") {
    return contents(fetch_from_hub("org/name" + revision, {{"config"}, {"weights", true}}));
  }
  static std::string fetch_offline(const std::string& revision = "") {
    const Setting offline("HF_HUB_OFFLINE", "1");
    return fetch(revision);
  }
  static std::string fetch_pinned() {
    return contents(fetch_from_hub(
        "org/name@" + commit('1'),
        {{"config", false, nullptr, hash_of("c1")}, {"weights", true, nullptr, hash_of("w1")}}));
  }

  void put(const Path& place, const Files& files) const {
    for (const auto& [name, text] : files) write_file(folder / (place / name), {text});
  }

  TempFolder folder;
  std::recursive_mutex mutex;
  std::map<std::string, Files> commits;
  std::map<std::string, std::string> refs;
  Server::Handler interceptor;
  Server server{[this](const std::string& request) { return answer(request); }};
  Setting endpoint{"HF_ENDPOINT", server.url()};
  Setting cache{"FOVEA_CACHE", folder.path() / "cache"};
  Setting home{"HF_HOME", folder.path() / "home"};
  Setting standard_cache{"HF_HUB_CACHE", ""};
  Setting online{"HF_HUB_OFFLINE", "0"};
  Setting token{"HF_TOKEN", "hf_secret"};
  Setting implicit_token{"HF_HUB_DISABLE_IMPLICIT_TOKEN", "0"};
  Setting no_proxy{"no_proxy", "*"};
};

TEST_CASE_FIXTURE(Hub, "HF_HUB_DISABLE_IMPLICIT_TOKEN keeps the token at home") {
  const Setting disabled("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
  CHECK(fetch() == "c1w1");
  CHECK_FALSE(contains(server.take_requests(), "Authorization"));
}

TEST_CASE_FIXTURE(Hub, "a stale token does not stand in the way of a public model") {
  intercept(
      [](const std::string& request) { return contains(request, "hf_secret") ? reply(401) : ""; });
  CHECK(fetch() == "c1w1");
  intercept([](const std::string&) { return reply(401); });
  CHECK_FAILS(fetch("@private"), "refused the token too");
}

TEST_CASE_FIXTURE(Hub, "a server that limits the rate says how long to wait") {
  const http::Client client(server.url(), "", nullptr);
  const auto wait = [&](const std::string& header, const std::string& value) {
    const auto setback = client.setback_in({.status = 429, .headers = {{header, value}}});
    return setback.value_or(http::Setback()).seconds_to_wait.value_or(-1);
  };
  CHECK(wait("retry-after", "17") == 17);
  CHECK(wait("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT") == 0);
  CHECK(wait("retry-after", "Thu, 01 Jan 2201 00:00:00 GMT") > 1'000'000);
  CHECK(wait("retry-after", "soon") == -1);
  CHECK(wait("ratelimit", R"("resolvers";r=0;t=55)") == 55);
  CHECK(wait("ratelimit", R"("resolvers";r=10;t=55)") == -1);

  intercept([](const std::string&) { return reply(429, "", "Retry-After: 9000\r\n"); });
  CHECK_FAILS(fetch(), "asks for a wait of 9000 seconds");
  intercept([left = 5](const std::string&) mutable {
    return left-- > 0 ? reply(429, "", "Retry-After: 0\r\n") : "";
  });
  CHECK(fetch() == "c1w1");
}

TEST_CASE_FIXTURE(Hub, "dropped connections do not count while each makes progress") {
  const std::string weights = "12345678";
  push('2', {{"config", "c"}, {"weights", weights}});
  intercept([&](const std::string& request) -> std::string {
    if (!request.starts_with("GET") || !contains(request, "/weights")) return "";
    const size_t range = request.find("bytes=");
    const size_t first = range == std::string::npos ? 0 : std::stoul(request.substr(range + 6));
    const std::string whole = reply(first > 0 ? 206 : 200, weights.substr(first));
    return whole.substr(0, whole.find("\r\n\r\n") + 5);  // One byte of the body.
  });
  CHECK(fetch() == "c12345678");
}

TEST_CASE_FIXTURE(Hub, "a revision is a branch, a tag or a commit") {
  push('2', {{"config", "c2"}, {"weights", "w2"}}, "refs%2Fpr%2F1");
  push('3', {{"config", "c3"}, {"weights", "w3"}});
  for (const auto& get : {fetch, fetch_offline}) {
    CHECK(get("@refs/pr/1") == "c2w2");
    CHECK(get("@" + commit('1')) == "c1w1");
    CHECK(get("") == "c3w3");
  }
  server.take_requests();
  CHECK(fetch("@" + commit('2')) == "c2w2");
  CHECK(server.take_requests() == "");
  CHECK(error_of([] { fetch("@v9"); }) == "hf:org/name has no revision 'v9'");
  CHECK_FAILS(fetch_offline("@v9"), "hub/org/name@v9/config");
  for (const char* revision : {"@", "@../x", "@a/../../x", "@/x", "@a?b"})
    CHECK_FAILS(fetch(revision), "is not hf:ORG/NAME");
}

TEST_CASE_FIXTURE(Hub, "a model that is pushed again is fetched again, from one commit") {
  CHECK(fetch() == "c1w1");
  push('2', {{"config", "c2"}, {"weights", "w2"}});
  intercept([&](const std::string& request) {
    if (request.starts_with("GET")) push('3', {{"config", "c3"}, {"weights", "w3"}});
    return "";
  });
  CHECK(fetch() == "c2w2");
  CHECK(fetch_offline() == "c2w2");

  intercept(nullptr);
  push('4', {{"config", "c4"}, {"weights", "w2"}});
  server.take_requests();
  CHECK(fetch() == "c4w2");
  CHECK_FALSE(
      contains(server.take_requests(), "GET /org/name/resolve/" + commit('4') + "/weights"));

  intercept([](const std::string&) { return reply(503); });
  CHECK(fetch() == "c4w2");
}

TEST_CASE_FIXTURE(Hub, "a mirror that states no commits is followed by the weights' hash") {
  for (const std::string version : {"1", "2"}) {
    intercept([=](const std::string&) {
      return reply(200, version, "ETag: " + hash_of(version) + "\r\n");
    });
    CHECK(fetch() == version + version);
    CHECK(fetch_offline() == version + version);
  }
}

TEST_CASE_FIXTURE(Hub, "huggingface_hub's cache serves, and `fetch` copies from it") {
  const Path repository = "home/hub/models--org--name";
  put(repository, {{"blobs/a", "c1"}, {"blobs/b", "w1"}, {"refs/main", commit('1')}});
  const Path snapshot = repository / "snapshots" / commit('1');
  create_symlink("../../blobs/a", folder / (snapshot / "config"));
  create_symlink("../../blobs/b", folder / (snapshot / "weights"));
  CHECK(fetch_offline() == "c1w1");
  CHECK(fetch_pinned() == "c1w1");
  CHECK(server.take_requests() == "");
  intercept([](const std::string&) { return "no HTTP\r\n\r\n"; });
  CHECK(fetch() == "c1w1");

  rename(folder / "home/hub", folder / "elsewhere");
  CHECK_FAILS(fetch_offline(), "not in the cache");
  const Setting moved("HF_HUB_CACHE", folder / "elsewhere");
  fetch_from_hub("org/name", {{"config"}, {"weights", true}}, StandardCache::Copy);
  remove_all(folder / "elsewhere");
  CHECK(fetch_offline() == "c1w1");
}

TEST_CASE_FIXTURE(Hub, "files with no recorded commit serve until the hub has others") {
  put("cache/hub/org/name", {{"config", "c0"}, {"weights", "w0"}});
  CHECK(fetch_offline() == "c0w0");
  intercept([](const std::string&) { return reply(403); });
  CHECK(fetch() == "c0w0");
  intercept(nullptr);
  CHECK(fetch() == "c1w1");
  CHECK(fetch_offline() == "c1w1");
}

TEST_CASE_FIXTURE(Hub, "a pinned model stays as it is, and needs the network once") {
  push('2', {{"config", "c2"}, {"weights", "w2"}});
  CHECK(fetch() == "c2w2");
  CHECK(fetch_pinned() == "c1w1");
  server.take_requests();
  CHECK(fetch_pinned() == "c1w1");
  CHECK(server.take_requests() == "");

  CHECK_FAILS(load_trained("resnet18"),
              "resolve/491b427b45c94c7fb0e78b5474cc919aff584bbf/config.json");
}

TEST_CASE_FIXTURE(Hub, "a mirror with only main serves a commit if it has the same files") {
  intercept(
      [](const std::string& request) { return contains(request, "/main/") ? "" : reply(404); });
  CHECK(fetch() == "c1w1");
  remove_all(folder / "cache");
  push('2', {{"config", "c1"}, {"weights", "w2"}});
  CHECK_FAILS(fetch_pinned(), "but should be " + hash_of("w1"));
  push('3', {{"config", "c1"}, {"weights", "w1"}});
  CHECK(fetch_pinned() == "c1w1");
}

TEST_CASE_FIXTURE(Hub, "a server that ignores the revision is found out") {
  intercept([](const std::string&) {
    return reply(200, "c2", "X-Repo-Commit: " + commit('2') + "\r\n");
  });
  CHECK_FAILS(fetch("@" + commit('1')), "has it from commit 2222");
}

TEST_CASE_FIXTURE(Hub, "what Fovea lacks is named, with no advice to download it") {
  const auto check = [&](char digit, const Files& files, const std::string& cause) {
    push(digit, files);
    const std::string message = error_of([] { load_trained("hf:org/name"); });
    CHECK_CONTAINS(message, cause);
    CHECK_FALSE(contains(message, "by hand"));
    CHECK_FALSE(contains(message, "beside it"));
  };
  check('2', {{"config.json", R"({"architecture": "convnext_tiny"})"}},
        "convnext_tiny, an architecture that Fovea lacks");
  check('3', {{"config.json", R"({"model_type": "vit"})"}}, "for the transformers library");
  check('4',
        {{"config.json",
          R"({"architecture": "cnn9", "input_size": [1, 8, 8], "mean": [0], "std": [1]})"},
         {"pytorch_model.bin", "PK"}},
        "pytorch_model.bin: it is not a file of torch.save");
  check('5', {{"best.pt", "PK"}}, "config.json: the server answered 404");
}

TEST_CASE_FIXTURE(Hub, "dog-app takes VGG-16 only if VGG-19 is refused for good") {
  write_striped_classes(folder / "data/train", 4, 32, 1);
  write_striped_classes(folder / "data/test", 1, 32, 2);
  save_constant_model(folder / "resnet", imagenet_classes(), {{200, 30}});
  write_file(folder / "squares.xml", {square_cascade()});
  for (const int status : {403, 429, 503}) {
    intercept([=](const std::string&) { return reply(status, "", "Retry-After: 0\r\n"); });
    const Outcome outcome = run_fovea(
        folder, "experiment dog-app --data data --cascade squares.xml --resnet resnet --out study",
        "HF_HUB_OFFLINE=0");
    CHECK_CONTAINS(outcome.err, fmt::format("answered {}", status));
    CHECK(contains(server.take_requests(), "vgg16") == (status == 403));
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
