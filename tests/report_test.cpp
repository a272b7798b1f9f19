// report.html and the event files. tests/oracles/check reads the latter with TensorBoard itself.
#include "experiments/report/line_chart.h"
#include "experiments/report/metrics.h"
#include "experiments/report/table.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("report");

/// What lies between each `before` and the next `after`.
std::vector<std::string> between(const std::string& text, const std::string& before,
                                 const std::string& after) {
  std::vector<std::string> parts;
  for (size_t at = text.find(before); at != std::string::npos; at = text.find(before, at)) {
    at += before.size();
    parts.push_back(text.substr(at, text.find(after, at) - at));
  }
  return parts;
}

void check_stands_alone(const std::string& page) {
  for (const std::string& source : between(page, "src='", "'"))
    CHECK(source.starts_with("data:image/png;base64,iVBOR"));
  for (const char* fetching : {"<script", "<link", "url(", "@import"})
    CHECK_FALSE(contains(page, fetching));
}

TEST_CASE("a chart puts its points on its labelled axes") {
  const std::string svg = to_svg(
      {"a<b", "epoch", "loss", {{"one", {0, 1, 2, 4}, {0, NAN, 10, 5}}, {"none", {1}, {NAN}}}});
  // The plot runs from 64 to 396 across, and from 234 up to 34.
  CHECK(between(svg, "points='", "'") ==
        std::vector<std::string>{"64.0,234.0 230.0,34.0 396.0,134.0 "});
  for (const char* text : {">epoch<", ">loss<", ">one<", ">10<", "a&#60;b"})
    CHECK_CONTAINS(svg, text);
  CHECK_FALSE(contains(svg, ">none<"));
  CHECK_FALSE(contains(to_svg({"", "", "", {{"flat", {1}, {0}}}}), "nan"));
}

TEST_CASE("a table keeps text as text, and full precision in CSV") {
  const Table table{"key",
                    "Title",
                    {{"name", "Name"}, percent_column("share", "Share")},
                    {{"=1+1", 0.12345}, {"b", "not run"}, {"c", {}}}};
  CHECK(to_text(table) == "Title\nName    Share\n=1+1    12.3%\nb     not run\nc           -\n");
  CHECK(to_csv(table) == "\"name\",\"share\"\n\"'=1+1\",0.12345\n\"b\",\"not run\"\n\"c\",\n");
}

TEST_CASE("a classifier's report agrees with predict, and shows names as text") {
  const TempFolder folder;
  write_striped_classes(folder / "data/train", 4, 8, 1);
  write_striped_classes(folder / "data/test", 5, 8, 2);
  const std::vector<std::string> classes{"<script>", "across", "down"};
  for (const char* split : {"data/train", "data/test"})
    rename(folder / split / "plain", folder / split / classes[0]);
  run_fovea(folder,
            "train --data data --epochs 2 --lr 1e-5 --seed 7 --valid-fraction 0.3 --out run --json")
      .result();
  const std::string page = read_file(folder / "run/report.html");
  check_stands_alone(page);
  for (const char* text : {"<h1>cnn9 on data</h1>", "<td>seed</td><td>7</td>", "Fovea 0.",
                           "&#60;script&#62;", "On 15 test images"})
    CHECK_CONTAINS(page, text);
  CHECK(between(page, "<polyline", ">").size() ==
        7);  // Loss, accuracy and calibration have two each.
  CHECK_FALSE(contains(page, "refresh"));

  std::vector<int> counts(9);
  for (const nlohmann::json& line : run_fovea(folder, "predict run data/test --json").objects()) {
    const auto row =
        std::ranges::find(classes, Path(line["image"]).parent_path().filename().string()) -
        classes.begin();
    counts[3 * row + line["predictions"][0]["index"].get<int>()] += 1;
  }
  std::vector<int> shown;
  for (const std::string& cell : between(page, "rgba(", "<"))
    shown.push_back(std::stoi(cell.substr(cell.find('>') + 1)));
  CHECK(shown == counts);
  CHECK(std::ssize(between(page, "<figure>", "<")) == 15 - counts[0] - counts[4] - counts[8]);
}

TEST_CASE("with many classes it lists pairs") {
  const TempFolder folder;
  Random random({1});
  for (int i = 0; i < 42; ++i)
    save_image(folder / fmt::format("data/c{}/{}.png", i / 2, i), striped_image(2, 8, random));
  run_fovea(folder, "train --data data --steps 1 --out run --json").result();
  const std::string page = read_file(folder / "run/report.html");
  CHECK_CONTAINS(page, "Most confused pairs");
  CHECK_FALSE(contains(page, "Confusion matrix"));
}

TEST_CASE("an unfinished run has a report that refreshes itself") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 3, 8, 1);
  // Printing the first epoch ends it.
  run_fovea(folder, "train --data data --epochs 3 --out run --json >/dev/full");
  CHECK_CONTAINS(read_file(folder / "run/report.html"), "After epoch 1, at step 1 of 3.");
  CHECK_CONTAINS(read_file(folder / "run/report.html"), "http-equiv='refresh'");

  write_file(folder / "mine/report.html", {"mine"});
  CHECK_CONTAINS(run_fovea(folder, "train --data data --out mine").err,
                 "would overwrite mine/report.html");
}

TEST_CASE("an upscaler's report has curves and crops, and the run has events") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 1, 24, 1);
  run_fovea(folder,
            "train --model srresnet --data data --crop 16 --batch 2 --steps 2 --report-every 1 "
            "--out run --json")
      .result();
  const std::string page = read_file(folder / "run/report.html");
  check_stands_alone(page);
  CHECK(between(page, "<figcaption><div>", "<") ==
        std::vector<std::string>{"bicubic", "srresnet", "original"});
  CHECK(between(page, "<polyline", ">").size() == 3);

  std::string events;
  for (const Path& file : std::filesystem::directory_iterator(folder / "run")) {
    if (contains(file.filename(), "tfevents")) events += read_file(file);
  }
  const std::vector<double> decibels =
      parse_metrics(read_file(folder / "run/metrics.csv")).at("valid_psnr");
  REQUIRE(decibels.size() == 2);
  for (const double value : decibels) {
    const auto stored = static_cast<float>(value);
    CHECK(contains(events,
                   "valid_psnr\x15" + std::string(reinterpret_cast<const char*>(&stored), 4)));
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
