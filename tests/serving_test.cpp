// What other programs read: predict's table and its answers to standard input, eval --out, embed
// and runs.
#include "data/resize.h"
#include "data/tables/csv.h"
#include "experiments/embedding.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("serving");

/// One class has a name that a spreadsheet would run, and a page would obey.
struct Served {
  static constexpr const char* kName = "=1+1,\"<i>";

  Served() {
    write_striped_classes(folder / "data", 6, 8, 1);
    rename(folder / "data/plain", folder / "data" / kName);
    copy_file(std::filesystem::directory_iterator(folder / "data" / kName)->path(),
              folder / "@one.png");
    trained =
        run_fovea(folder, "train --data data --epochs 12 --batch 5 --out run --json").result();
  }

  TempFolder folder;
  nlohmann::json trained;
};

TEST_CASE_FIXTURE(Served,
                  "predict writes CSV, and a picture's answer does not depend on the others") {
  const Outcome table = run_fovea(folder, "predict run data @one.png --csv --top 2");
  CHECK_CONTAINS(table.out, "\n\"'@one.png\",\"'=1+1,\"\"<i>\",0.");
  write_file(folder / "out.csv", {table.out});
  const std::vector<CsvRow> rows = read_csv(folder / "out.csv");
  REQUIRE(rows.size() == 20);
  CHECK(rows[0].cells ==
        std::vector<std::string>{"image", "label", "probability", "label_2", "probability_2"});
  const auto alone = run_fovea(folder, "predict run @one.png --json").result()["predictions"][0];
  CHECK(alone["label"] == rows.back().cells[1]);
  CHECK(alone["probability"] == doctest::Approx(std::stod(rows.back().cells[2])));
  CHECK(run_fovea(folder, "predict run data --csv --json").status == 2);
}

TEST_CASE_FIXTURE(Served, "predict - answers each line before the next is sent, even a bad one") {
  // A server that waited for more would never let this client go on.
  write_file(folder / "client.sh", {R"(coproc "$@"
for name in @one.png absent.png $'@one.png\r'; do
  echo "$name" >&"${COPROC[1]}"
  read -r -t 100 answer <&"${COPROC[0]}" || exit 9
  echo "$answer"
done)"});
  const Outcome outcome = run_fovea(folder, "predict run - --json", "bash client.sh");
  REQUIRE(outcome.status == 0);
  const std::vector<nlohmann::json> answers = outcome.objects();
  CHECK(answers.at(0)["predictions"][0]["label"] == kName);
  CHECK_CONTAINS(answers.at(1)["error"].get<std::string>(), "absent.png");
  CHECK(answers.at(2) == answers.at(0));
  write_file(folder / "list", {"@one.png\nabsent.png"});
  const Outcome listed = run_fovea(folder, "predict run - --json < list");
  CHECK(listed.status == 1);
  CHECK(listed.objects().size() == 2);
}

TEST_CASE_FIXTURE(Served,
                  "eval --out writes a report and a row for each image, and replaces nothing") {
  const std::string command = "eval run --data data --all-images --json --out ";
  CHECK(run_fovea(folder, command + "judged").result()["images"] == 18);
  const std::string page = read_file(folder / "judged/report.html");
  for (const char* text : {"Precision", "Calibration", "95% interval", "&#60;i&#62;"})
    CHECK_CONTAINS(page, text);
  CHECK_FALSE(contains(page, "<i>"));
  CHECK(read_csv(folder / "judged/predictions.csv").size() == 19);
  CHECK_CONTAINS(read_file(folder / "judged/predictions.csv"), ",\"'=1+1");
  CHECK_CONTAINS(run_fovea(folder, command + "judged").err, "--overwrite");
  CHECK_CONTAINS(run_fovea(folder, command + "run --overwrite").err, "holds a run");
}

TEST_CASE_FIXTURE(Served, "runs shows each run's score, and the settings that differ") {
  run_fovea(folder, "train --data data --epochs 2 --batch 5 --out '<second>' --json").result();
  remove(folder / "run/checkpoint.safetensors");
  const auto result = run_fovea(folder, "runs . --json").result();
  REQUIRE(result["runs"].size() == 2);
  CHECK(result["runs"][1]["score"] == trained["balanced"]);
  const std::string page = read_file(folder / "runs.html");
  for (const char* text : {"<th>steps</th>", "&#60;second&#62;</text>", ">run</text>"})
    CHECK_CONTAINS(page, text);
  CHECK_FALSE(contains(page, "<th>batch</th>"));
  CHECK_CONTAINS(run_fovea(folder, "runs data --out other.html").err, "data is not a run's folder");
}

TEST_CASE_FIXTURE(Served,
                  "embed writes a row for each readable picture, and finds a mirrored crop") {
  Random random({5});
  Image photo;
  for (int i = 0; i < 4; ++i) {
    photo = resize(striped_image(2, 6, random), 64, Filter::Bicubic);
    save_image(folder / fmt::format("photos/{}.png", i), photo);
  }
  save_image(folder / "photos/copy.png", oriented(crop(photo, {2, 5, 58, 58}), /*mirrored*/ 2));
  write_file(folder / "photos/bad.png", {"no picture"});
  const Outcome outcome =
      run_fovea(folder, "embed run photos --input-size 32 --neighbours 4 --json");
  CHECK(outcome.status == 1);
  const auto result = outcome.objects().back();
  REQUIRE(result["near_copies"].size() == 1);
  CHECK(result["near_copies"][0]["images"] == nlohmann::json{"photos/3.png", "photos/copy.png"});
  CHECK_CONTAINS(read_file(folder / "features.npy"), "'shape': (5, 128)");
  CHECK(file_size(folder / "features.npy") == 128 + 5 * 128 * 4);
  CHECK(read_csv(folder / "features.csv").back().cells[1] == "photos/copy.png");
}

TEST_CASE("neighbours are the other rows at the smallest angles") {
  const auto found =
      nearest_neighbours(Tensor::from<float>({1, 0, 0, 2, 30, 40, -1, 0}, {4, 2}), 2);
  REQUIRE(found[0].size() == 2);
  CHECK(found[0][0].row == 2);
  CHECK(found[0][0].similarity == doctest::Approx(0.6));
  CHECK(found[0][1].row == 1);
  CHECK(found[2][0].row == 1);
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
