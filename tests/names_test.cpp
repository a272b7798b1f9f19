// Names of files and classes, in any script and with any characters.
#include "data/sets/formats.h"
#include "data/tables/csv.h"
#include "experiments/report/bar_chart.h"
#include "tensor/error.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("names");

using Names = std::vector<std::string>;

constexpr const char* kJoined = "caf\u00e9";
constexpr const char* kApart = "cafe\u0301";  // As a Mac writes it.

void add_images(const TempFolder& folder, const Path& where, const Names& names) {
  for (const std::string& name : names) {
    Random random({std::hash<std::string>()(where / name)});
    save_image(folder / (where / name), striped_image(0, 8, random));
  }
}

TEST_CASE("only what a terminal would obey is escaped") {
  CHECK(printable("a\x1B[2J\r\n\u009B") == R"(a\x1b[2J\r\n\x9b)");
  CHECK(printable("caf\xE9.jpg") == R"(caf\xe9.jpg)");
  CHECK(printable("\u732B \"caf\u00e9\" a\\b") == "\u732B \"caf\u00e9\" a\\b");
}

TEST_CASE("names stay text on the terminal, in JSON, in CSV and in the suggested command") {
  const TempFolder folder;
  const Names classes{"\x1B[2J\nfake", "<b>'$(touch x)\"", "=1+1", "\u732B \u00e9"};
  for (const std::string& name : classes)
    add_images(folder, Path("my data") / name, {name + ".PNG", "\x1B]0;\xE9.Jpg"});
  write_file(folder / "my data/=1+1/\x1B[1m\nfake.jpg", {});
  const Outcome training = run_fovea(folder, "train --data 'my data' --steps 1 --out run");
  REQUIRE(training.status == 0);
  for (const Outcome& outcome : {training, run_fovea(folder, "predict run 'my data'"),
                                 run_fovea(folder, "eval run --data 'my data'"),
                                 run_fovea(folder, "downscale 'my data' --out small")}) {
    CHECK_CONTAINS(outcome.out, "\\x1b[2J\\nfake");
    for (const char* obeyed : {"\x1B", "\nfake"})
      CHECK(!contains(outcome.out + outcome.err, obeyed));
  }

  const auto judged = run_fovea(folder, "eval run --data run/split.csv --json").result();
  for (size_t i = 0; i < classes.size(); ++i) CHECK(judged["classes"][i]["label"] == classes[i]);
  CHECK(!contains(read_file(folder / "run/split.csv"), "\"="));

  write_file(folder / "try", {training.out.substr(training.out.rfind("\n  "))});
  CHECK_CONTAINS(run_fovea(folder, "", "bash try").out, "\\x1b[2J\\nfake");
}

TEST_CASE("names stay text in SVG") {
  const std::string svg = to_svg({.title = "<script>&'\x1B\xE9"});
  CHECK_CONTAINS(svg, R"(>&#60;script&#62;&#38;&#39;\x1b\xe9</text>)");
}

TEST_CASE("an accent is the same, however a system writes it") {
  const TempFolder folder;
  add_images(folder, Path("data/train") / kApart, {"1.png"});
  add_images(folder, Path("data/VALIDATION") / kJoined, {"1.png"});
  const Dataset data = open_dataset(folder / "data");
  CHECK(data.classes == Names{kJoined});
  CHECK(data.valid.size() == 1);

  add_images(folder, "flat", {std::string(kApart) + ".JPG", "b.png"});
  write_file(folder / "flat/Labels.csv",
             {fmt::format("file,label\n{0}.jpg,{0}\nB,{1}\n", kJoined, kApart)});
  CHECK(open_dataset(folder / "flat").classes == Names{kJoined});
}

TEST_CASE("a class name that is not UTF-8 is refused before training") {
  const TempFolder folder;
  add_images(folder, "data/caf\xE9", {"a.png"});
  CHECK_FAILS(open_dataset(folder / "data"), "is not UTF-8, so it cannot name a class");
  write_file(folder / "data/labels.csv", {"file,label\na,caf\xE9\n"});
  CHECK_FAILS(open_dataset(folder / "data"), "row 2: 'caf\xE9' is not UTF-8");
}

TEST_CASE("links that go round in a circle end") {
  const TempFolder folder;
  add_images(folder, "data", {"a/1.png", "b/2.png"});
  std::filesystem::create_directory_symlink("../b", folder / "data/a/there");
  std::filesystem::create_directory_symlink("../a", folder / "data/b/back");
  std::filesystem::create_directory_symlink("..", folder / "data/a/up");
  CHECK(list_images(folder / "data/a") ==
        std::vector{folder.path() / "data/a/1.png", folder.path() / "data/a/there/2.png"});
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
