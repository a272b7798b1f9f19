#include <zlib.h>

#include <atomic>
#include <numeric>

#include "data/dataset.h"
#include "data/network/download.h"
#include "data/network/hub.h"
#include "data/sets/named_datasets.h"
#include "models/model_file.h"
#include "tensor/support/host.h"
#include "tests/command.h"
#include "tests/server.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("downloads");

constexpr const char* kAbcHash = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

std::string tag(const std::string& name, const std::string& hash) {
  return name + ": \"" + hash + "\"\r\n";
}

/// An empty cache, and none of the user's own settings.
struct Fixture {
  static std::string fetch(Server& hub) {
    const Setting endpoint("HF_ENDPOINT", hub.url() + "/");
    return read_file(fetch_from_hub("org/name", {{"weights", true}}) / "weights");
  }

  int files_in_cache() const {
    int count = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder.path()))
      count += entry.is_regular_file() ? 1 : 0;
    return count;
  }

  TempFolder folder;
  Setting cache{"FOVEA_CACHE", folder.path() / "cache"};
  Setting online{"HF_HUB_OFFLINE", "0"};
  Setting token{"HF_TOKEN", "hf_secret"};
  Setting implicit_token{"HF_HUB_DISABLE_IMPLICIT_TOKEN", "0"};
  Setting standard_cache{"HF_HUB_CACHE", folder.path() / "standard"};
  Setting no_proxy{"no_proxy", "*"};
};

std::string hash_of(const std::string& bytes) {
  const TempFolder folder;
  write_file(folder / "file", {bytes});
  return sha256_of(folder / "file");
}

std::string tar_entry(const std::string& name, const std::string& body, char type = '0',
                      const std::string& link = "") {
  std::string header(512, '\0');
  const auto put = [&](size_t at, const std::string& text) {
    header.replace(at, text.size(), text);
  };
  put(0, name);
  put(100, "0000644");
  put(124, fmt::format("{:011o}", body.size()));
  put(148, "        ");
  put(156, type + link);
  put(257, "ustar");
  put(263, "00");
  put(148, fmt::format("{:06o}", std::accumulate(header.begin(), header.end(), 0)));
  return header + body + std::string((512 - body.size() % 512) % 512, '\0');
}

std::string gzipped(const std::string& bytes) {
  const TempFolder folder;
  gzFile file = gzopen((folder / "file").c_str(), "wb");
  gzfwrite(bytes.data(), 1, bytes.size(), file);
  gzclose(file);
  return read_file(folder / "file");
}

TEST_CASE_FIXTURE(Fixture, "the hash comes from ETag, and a cached file is not downloaded again") {
  Server hub([](const std::string&) { return reply(200, "abc", tag("ETag", kAbcHash)); });
  CHECK(fetch(hub) == "abc");
  const std::string requests = hub.take_requests();
  CHECK_CONTAINS(requests, "GET /org/name/resolve/main/weights ");
  CHECK_CONTAINS(requests, "Authorization: Bearer hf_secret\r\n");
  CHECK(fetch(hub) == "abc");
  CHECK_FALSE(contains(hub.take_requests(), "GET"));
  CHECK(files_in_cache() == 1);
}

TEST_CASE_FIXTURE(Fixture, "a mirror may state the hash only in answer to HEAD") {
  Server hub([](const std::string& request) {
    return reply(
        200, "abc",
        request.starts_with("HEAD") ? "ETag: W/\"" + std::string(kAbcHash) + "\"\r\n" : "");
  });
  CHECK(fetch(hub) == "abc");
}

TEST_CASE_FIXTURE(Fixture,
                  "a redirect's X-Linked-ETag is the hash, and the token stays with its host") {
  Server storage(
      [](const std::string&) { return reply(200, "abc", tag("ETag", std::string(64, '0'))); });
  std::string host;
  SUBCASE("another name") { host = "localhost"; }
  SUBCASE("another port") { host = "127.0.0.1"; }
  Server hub([&](const std::string& request) {
    if (!contains(request, "/renamed")) return reply(307, "", "Location: /renamed\r\n");
    return reply(302, "see there",
                 "Location: " + storage.url(host) + "/blob\r\nX-Linked-Size: 3\r\n" +
                     tag("X-Linked-ETag", kAbcHash));
  });
  CHECK(fetch(hub) == "abc");
  const std::string at_hub = hub.take_requests();
  CHECK_CONTAINS(at_hub.substr(at_hub.rfind("GET /renamed")), "hf_secret");
  const std::string at_storage = storage.take_requests();
  CHECK_CONTAINS(at_storage, "GET /blob");
  CHECK_FALSE(contains(at_storage, "hf_secret"));
}

TEST_CASE_FIXTURE(Fixture, "a busy server is tried again, and a broken transfer goes on") {
  bool honours_ranges = true;
  SUBCASE("from where it stopped") {}
  SUBCASE("from the start") { honours_ranges = false; }
  int gets = 0;
  Server hub([&](const std::string& request) {
    std::string whole = reply(200, "abc", tag("ETag", kAbcHash));
    if (request.starts_with("HEAD")) return whole;
    if (++gets == 1) return reply(503, "busy");
    if (gets == 2) return whole.substr(0, whole.size() - 1);
    return honours_ranges ? reply(206, "c", "Content-Range: bytes 2-2/3\r\n") : whole;
  });
  CHECK(fetch(hub) == "abc");
  CHECK_CONTAINS(hub.take_requests(), "Range: bytes=2-\r\n");
}

TEST_CASE_FIXTURE(Fixture, "a failed download says what to do by hand, and leaves nothing") {
  const auto check = [&](const std::string& answer, const std::string& cause) {
    Server hub([&](const std::string&) { return answer; });
    const std::string message = error_of([&] { fetch(hub); });
    CHECK_CONTAINS(message, cause);
    CHECK_CONTAINS(message, hub.url() + "/org/name/resolve/main/weights");
    CHECK_CONTAINS(message, "by hand, save that address as " + folder.path().string() +
                                "/cache/hub/org/name/weights");
    CHECK(files_in_cache() == 0);
  };
  check(reply(200, "abd", tag("ETag", kAbcHash)), "should be ba7816bf");
  check(reply(200, "abc", tag("ETag", "12345")), "no SHA-256");
  check(reply(200, "abc", tag("ETag", kAbcHash) + "X-Linked-Size: 2\r\n"),
        "longer than the 2 bytes");
  check(reply(200, "abc", tag("ETag", kAbcHash) + "X-Linked-Size: 4\r\n"), "gave 3 bytes, where 4");
  check(reply(403, "no"), "answered 403");
  check(reply(302, "", "Location: /again\r\n"), "redirects more than");
  check(reply(302, "", "Location: file://" + (folder / "local").string() + "\r\n"), "not http");
  const Setting offline("HF_HUB_OFFLINE", "True");
  check(reply(200, "abc", tag("ETag", kAbcHash)), "HF_HUB_OFFLINE is set");
}

TEST_CASE_FIXTURE(Fixture, "a proxy is used") {
  Server hub([](const std::string&) { return reply(404); });
  Server proxy([](const std::string&) { return reply(200, "abc", tag("ETag", kAbcHash)); });
  const Setting through("http_proxy", proxy.url());
  const Setting exceptions("no_proxy", "nothing.invalid");
  CHECK(fetch(hub) == "abc");
  CHECK_CONTAINS(proxy.take_requests(), "GET " + hub.url() + "/org/name");
}

TEST_CASE_FIXTURE(Fixture, "a hub name cannot leave the cache") {
  const Setting offline("HF_HUB_OFFLINE", "1");
  for (const char* name : {"name", "../name", "org/..", "org/a/b", "/name", "org/a?b"}) {
    CHECK_FAILS(fetch_from_hub(name, {{"file"}}), "is not hf:ORG/NAME");
  }
}

TEST_CASE_FIXTURE(Fixture, "hf:ORG/NAME predicts, and the cache can be moved") {
  const Classifier model(*find_architecture("cnn9"), {"a", "b"}, {});
  save_safetensors(folder / "weights", {model.network.state_dict()});
  const std::string weights = read_file(folder / "weights");
  const std::string hash = sha256_of(folder / "weights");
  const Server hub([&](const std::string& request) {
    if (contains(request, "/org/portal/")) return reply(200, "<html>Log in</html>");
    if (!contains(request, "/org/tiny/")) return reply(403);
    if (contains(request, "model.safetensors")) return reply(200, weights, tag("ETag", hash));
    return reply(200, R"({"architecture": "cnn9", "label_names": ["hot", "cold"], "pretrained_cfg":
        {"input_size": [3, 8, 8], "crop_pct": 0.9, "mean": [0.5, 0.5, 0.5], "std": [1, 1, 1]}})");
  });
  write_striped_classes(folder / "data", 1, 8, 1);
  const std::string at_hub = "HF_HUB_OFFLINE=0 HF_ENDPOINT=" + hub.url();
  CHECK(run_fovea(folder, "fetch hf:org/tiny --json", at_hub).result()["path"] ==
        "cache/hub/org/tiny");

  CHECK_CONTAINS(run_fovea(folder, "predict vgg19 data", at_hub).err,
                 "timm/vgg19.tv_in1k/resolve/main/model.safetensors beside it");
  CHECK_CONTAINS(run_fovea(folder, "predict hf:org/portal data", at_hub).err, "not a JSON object");
  CHECK_FALSE(exists(folder.path() / "cache/hub/org/portal/config.json"));

  rename(folder / "cache", folder / "moved");
  const auto predicted =
      run_fovea(folder, "predict hf:org/tiny data/down --json", "FOVEA_CACHE=moved").result();
  CHECK_CONTAINS("hot cold", predicted["predictions"][0]["label"].get<std::string>());
}

TEST_CASE_FIXTURE(Fixture, "a data set is downloaded, checked and unpacked once") {
  Random random({1});
  save_image(folder / "dog.png", striped_image(0, 8, random));
  const std::string picture = read_file(folder / "dog.png");
  const std::string archive = gzipped(tar_entry("Images/", "", '5') +
                                      tar_entry("Images/n02085620-Chihuahua/1.png", picture) +
                                      tar_entry("./Images/n02088364-beagle/2.png", picture));
  Server site([&](const std::string& request) {
    return reply(200, contains(request, "/at/images.tar.gz") ? archive : "abc");
  });
  const NamedDataset dogs{
      "dogs", site.url() + "/at", {{"images.tar.gz", hash_of(archive), true}, {"notes", kAbcHash}}};
  const Path unpacked = fetch_dataset(dogs);
  CHECK(open_dataset(unpacked).classes ==
        std::vector<std::string>{"n02085620-Chihuahua", "n02088364-beagle"});
  CHECK(read_file(unpacked / "notes") == "abc");
  CHECK(files_in_cache() == 4);
  CHECK_FALSE(contains(site.take_requests(), "hf_secret"));
  CHECK(fetch_dataset(dogs) == unpacked);
  CHECK(site.take_requests() == "");
}

NamedDataset three_files_at(const std::string& site) {
  return {"three", site, {{"a", kAbcHash}, {"b", kAbcHash}, {"c", kAbcHash}}};
}

TEST_CASE("the rival process of the race below" * doctest::skip()) {
  const std::string site = environment("FOVEA_TEST_SITE");
  REQUIRE_FALSE(site.empty());
  CHECK(read_file(fetch_dataset(three_files_at(site)) / "a") == "abc");
}

TEST_CASE_FIXTURE(Fixture, "where locks do nothing, a race leaves a whole data set to both") {
  int loser_status = 200;
  SUBCASE("the loser's download ends") {}
  SUBCASE("the loser's download fails") { loser_status = 403; }
  const Server rivals_site([](const std::string&) { return reply(200, "abc"); });
  std::atomic<int> rival_status = -1;
  // A rival does all of its work while this process waits for its last file.
  const Server site([&](const std::string& request) {
    if (!contains(request, "/c ")) return reply(200, "abc");
    for (const char* locked : {"datasets", "downloads/three"})
      remove(cache_folder() / locked / ".fovea.lock");  // Now the locks keep nobody out.
    const std::string rival =
        fmt::format("FOVEA_TEST_SITE={} '{}' --no-skip -tc='the rival process*' >/dev/null",
                    rivals_site.url(), program_file().string());
    rival_status = std::system(rival.c_str());  // NOLINT(bugprone-command-processor)
    return reply(loser_status, "abc");
  });
  const Path fetched = fetch_dataset(three_files_at(site.url()));
  CHECK(rival_status == 0);
  for (const char* name : {"a", "b", "c"}) CHECK(read_file(fetched / name) == "abc");
  CHECK(files_in_cache() == 3);
}

TEST_CASE_FIXTURE(Fixture, "each named data set asks for its file, and refuses another") {
  const Server mirror([](const std::string&) { return reply(200, "abc"); });
  const Setting setting("FOVEA_DATA_MIRROR", mirror.url());
  CHECK_FAILS(open_dataset("cifar10"), "/cifar-10-binary.tar.gz: its SHA-256 is ba7816bf");
  CHECK_FAILS(open_dataset("stanford-dogs"), "/images.tar: its SHA-256 is ba7816bf");
  NamedDataset fashion = *find_named_dataset("fashion-mnist");
  fashion.packaged.clear();
  CHECK_FAILS(fetch_dataset(fashion), "/train-images-idx3-ubyte.gz: its SHA-256 is ba7816bf");
  CHECK(files_in_cache() == 0);

  write_file(folder / "cache/downloads/cifar10/cifar-10-binary.tar.gz", {"put there by hand"});
  CHECK_FAILS(open_dataset("cifar10"), "remove or replace it");
  CHECK(files_in_cache() == 1);
}

TEST_CASE_FIXTURE(Fixture, "no entry of an archive lands outside its folder") {
  const auto check = [&](const std::string& archive, const std::string& cause) {
    Server site([&](const std::string&) { return reply(200, archive); });
    CHECK_FAILS(fetch_dataset({"bad", site.url(), {{"bad.tar", hash_of(archive), true}}}), cause);
    remove_all(folder / "cache/downloads");
    CHECK(files_in_cache() == 0);
  };
  const std::string good = tar_entry("good", "1");
  check(good + tar_entry("../out", "1"), "outside the folder");
  check(good + tar_entry("a/../../out", "1"), "outside the folder");
  check(good + tar_entry(folder / "out", "1"), "outside the folder");
  check(tar_entry("link", "", '2', folder.path()) + tar_entry("link/out", "1"), "is a link");
  check(good + tar_entry("hard", "", '1', "good"), "is a link");
  check(tar_entry("long", std::string(2000, 'x')).substr(0, 1024), "cannot unpack");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
