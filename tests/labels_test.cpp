#include "data/sets/formats.h"
#include "data/tables/csv.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("labels");

struct Fixture {
  Fixture() {
    for (const char* name : {"a.png", "b c.PNG", "d.e.png"})
      save_image(folder / "data/images" / name, Image(2, 2, 3));
  }

  /// "file=label " for each training sample.
  std::string read(const std::string& table, const std::string& source = "data") const {
    write_file(folder / "data/labels.csv", {table});
    const Dataset data = open_dataset(folder.path() / source);
    std::string listing;
    for (const Sample& sample : data.train)
      listing += sample.file.filename().string() + "=" + data.classes[sample.label] + " ";
    return listing;
  }

  TempFolder folder;
  bool made = create_directories(folder / "data/images");
};

TEST_CASE_FIXTURE(Fixture, "labels.csv gives one data set, however it was saved") {
  const std::string expected = "a.png=pug b c.PNG=cat, wild d.e.png=pug ";
  const std::string clean = "file,label\na.png,pug\nb c.PNG,\"cat, wild\"\nd.e.png,pug\n";
  for (const char* source : {"data", "data/images", "data/images/", "data/labels.csv"})
    CHECK(read(clean, source) == expected);
  for (const char* table : {
           "id,breed\nd.e,pug\nb c,\"cat, wild\"\na,pug",
           "\xEF\xBB\xBF"
           "File name;Class;;\r\na.png;pug;;\r\n;;;\r\nb c.PNG;cat, wild;;\r\nd.e.png;pug;;\r\n",
           "label\timage\n pug \t a \n\ncat, wild\tb c\npug\td.e\n",
           "file,label\u00A0\nA.PNG\u00A0,pug\u00A0\nb\u00A0c,\"cat,\u00A0wild\"\nd.e,pug\n",
           "a,pug\rb c,\"cat, wild\"\rd.e,pug\ra.png,pug\r",
           "My photos\n\nid,path,label,notes\n1,images\\a.png,pug,\"two\nlines\"\n2,./images/b "
           "c,\"cat, wild\"\n3,images/d.e.png,pug,\n",
       }) {
    INFO(std::string(table));
    CHECK(read(table) == expected);
  }
}

TEST_CASE_FIXTURE(Fixture, "a fault in labels.csv names its row") {
  CHECK_FAILS(read("file,label\r\n\r\na,pug\r\nz,pug\r\n"),
              "labels.csv: row 4: there is no image 'z'");
  CHECK_FAILS(read("file,label\na,\n"), "row 2: it has no label");
  CHECK_FAILS(read("file,label\na,pug\na.png,cat\n"),
              "row 3: 'a.png' has another label or split in row 2");
  CHECK_FAILS(read("file,label\na,pug\nb c,\"cat\n"), "row 3: a quote");
  CHECK_FAILS(read("file,label\na,cat, wild\n"),
              "row 2: it has 3 cells, but the table has 2 columns");
  CHECK_FAILS(read("z,pug\na,pug\n"), "row 1 is neither a header");
  CHECK_FAILS(read("file,label,split\na,pug,later\n"), "row 2: its split is not");
  CHECK_FAILS(read("file,label\n"), "lists no images");
  CHECK_FAILS(read(std::string("\xFF\xFE"
                               "f\0i\0",
                               6)),
              "UTF-8");
  save_image(folder / "data/more/a.png", Image(2, 2, 3));
  CHECK_FAILS(read("file,label\na,pug\n"), "row 2: 'a' could be");
}

using Names = std::vector<std::string>;

/// The classes of a table with a row for each of these.
Dataset data_of(const Names& rows, const std::string& titles = "label") {
  const TempFolder folder;
  Random random({1});
  std::string table = "file\t" + titles + "\n";
  for (size_t i = 0; i < rows.size(); ++i) {
    save_image(folder / fmt::format("p{}.png", i), striped_image(2, 4, random));
    table += fmt::format("p{}\t{}\n", i, rows[i]);
  }
  write_file(folder / "labels.csv", {table});
  return open_dataset(folder.path());
}

Names classes_of(const Names& labels, const std::string& title = "label") {
  return data_of(labels, title).classes;
}

TEST_CASE("several labels for an image are recognised, and names of several words are not") {
  for (const char* both :
       {"spots mould", "spots, mould", "spots;mould", "spots|rust", "['spots', 'mould']"})
    CHECK(data_of({"spots", "mould", both}).targets.task == TaskKind::MultiLabel);
  CHECK(classes_of({"0 5", "7"}) == Names{"0", "5", "7"});
  CHECK(data_of({"1\t0", "1\t1"}, "spots\tmould").train[1].values == Floats{1, 1});
  const Names dogs{"golden retriever", "pug", "pug, black", "retriever"};
  CHECK(classes_of(dogs) == dogs);
}

TEST_CASE("measurements are recognised, and grades are not") {
  CHECK(data_of({"0.25", "1.5", "3"}).train[1].values == Floats{1.5});
  CHECK(data_of({"21", "34", "35", "47", "52", "58", "63", "80"}).targets.task ==
        TaskKind::Regression);
  const Names grades{"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"};
  CHECK(classes_of(grades) == grades);
}

TEST_CASE("a class is one, however it is spelt, and a missing value is none") {
  CHECK(classes_of({"1", "1.0", "01", "2.0"}) == Names{"1", "2"});
  CHECK(classes_of({"01", "02"}) == Names{"01", "02"});
  CHECK(classes_of({"Cat", "cat", "cat", "\u00c9mu", "\u00e9mu"}) == Names{"cat", "\u00c9mu"});
  CHECK(classes_of({"a", "A", "b", "B", "c", "C"}).size() == 6);
  for (const char* marker : {"NA", "nan", "#N/A"})
    CHECK_FAILS(classes_of({"cat", marker}), "row 3: it has no label");
  CHECK(classes_of({"AF", "AS", "EU", "NA"}).size() == 4);
}

TEST_CASE("text stays text in a CSV file, and comes back whole") {
  const TempFolder folder;
  CHECK(csv_cell("=1+1") == "\"'=1+1\"");
  for (const std::string text : {"=1+1", "-5", "'@a", "'quoted'", "a \"b\", c"}) {
    write_file(folder / "t.csv", {csv_cell(text) + ",x\n"});
    CHECK(read_csv(folder / "t.csv").at(0).cells == std::vector<std::string>{text, "x"});
  }
}

TEST_CASE("the Stanford tree loads, and its seeded, stratified split is saved with the run") {
  const TempFolder folder;
  write_striped_classes(folder / "data/Images", 20, 8, 1);
  write_file(folder / "data/Annotation/down/0", {"<annotation/>"});
  const auto split = [&](const std::string& out, int seed) {
    const auto result =
        run_fovea(folder,
                  fmt::format("train --data data --steps 1 --json --out {} --seed {}", out, seed))
            .result();
    const auto judged =
        run_fovea(folder, fmt::format("eval {0} --data {0}/split.csv --json", out)).result();
    CHECK(judged["split"] == "valid");
    CHECK(judged["loss"].get<double>() == doctest::Approx(result["valid_loss"].get<double>()));
    CHECK(judged["classes"].size() == 3);
    for (const auto& one : judged["classes"]) CHECK(one["images"] == 2);
    return read_file(folder / out / "split.csv");
  };
  const std::string first = split("a", 0);
  CHECK(open_dataset(folder / "a/split.csv").train.size() == 54);
  CHECK((split("b", 0) == first));
  CHECK((split("c", 1) != first));
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
