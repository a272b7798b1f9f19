// Which files a command may replace, and what it does when it cannot print.
#include "models/classifiers/imagenet.h"
#include "tests/command.h"
#include "tests/dog_fixtures.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("outputs");

struct Fixture {
  Fixture() {
    write_striped_classes(folder / "small", 2, 16, 1);
    write_striped_classes(folder / "originals", 2, 20, 2);
    write_file(folder / "squares.xml", {square_cascade()});
    save_constant_model(folder / "detector", imagenet_classes(), {{151, 20}});
    run_fovea(folder, "train --model dog-cnn --data small --steps 1 --out run --json").result();
  }

  std::map<Path, std::string> contents() const {
    std::map<Path, std::string> files;
    for (const Path& file : std::filesystem::recursive_directory_iterator(folder.path())) {
      if (is_regular_file(file) && file.stem() != ".out" && file.stem() != ".err")
        files[file] = read_file(file);
    }
    return files;
  }

  void check_is_refused(const std::string& command, const std::string& cause) const {
    INFO(command);
    const auto before = contents();
    const Outcome outcome = run_fovea(folder, command);
    CHECK(outcome.status == 1);
    CHECK_CONTAINS(outcome.err, cause);
    CHECK((contents() == before));
  }

  TempFolder folder;
};

TEST_CASE_FIXTURE(Fixture, "a file whose name was not typed is replaced only with --overwrite") {
  remove(folder / "originals/across/0.png");  // Not even the first result is written.
  write_file(folder / "features/filters.png", {"mine"});
  write_file(folder / "graph.dot", {"mine"});
  for (const std::string command :
       {"upscale small --model bicubic --out originals", "downscale small --out originals",
        "dogs small --detector detector --cascade squares.xml --out originals",
        "upscale small --model bicubic --out big --side-by-side originals",
        "downscale small/down/0.png --out originals/plain", "features run small/down/0.png",
        "graph run"}) {
    check_is_refused(command, "add --overwrite");
    const auto before = contents();
    CHECK(run_fovea(folder, command + " --overwrite").status == 0);
    CHECK((contents() != before));
  }
  CHECK(run_fovea(folder, "downscale small/down/0.png --out originals/down/0.png").status == 0);
  CHECK(load_image(folder / "originals/down/0.png").width == 4);
}

TEST_CASE_FIXTURE(Fixture, "an input is never replaced, under any name") {
  create_directory_symlink("small", folder / "link");
  create_hard_link(folder / "small/down/0.png", folder / "same.png");
  create_symlink("run/model.safetensors", folder / "model.onnx");
  write_file(folder / "shapes.svg", {"n=1,h=4,c=4,k=4,r=1"});
  for (const std::string command :
       {"upscale small --out small", "downscale small --out link",
        "downscale small --out new/../small", "downscale small/down/0.png --out same.png",
        "profile run --trace run/model.safetensors",
        "profile run --trace run/checkpoint.safetensors",
        "profile run/model.safetensors --trace run/metrics.csv", "export run --out model.onnx",
        "kernels --shapes shapes.svg --chart shapes.svg"})
    check_is_refused(command + " --overwrite", "which is an input");
  check_is_refused("train --data small --out run --overwrite", "already holds a run");
  for (int times = 0; times < 2; ++times)
    CHECK(run_fovea(folder, "profile run --steps 1 --trace run/trace.json").status == 0);
}

TEST_CASE_FIXTURE(Fixture, "graph leaves the file beside the one that was named") {
  const std::string graphviz = "#!/bin/sh\necho drawn >\"${2#-o}\"\n";
  write_file(folder / "bin/dot", {graphviz});
  permissions(folder / "bin/dot", std::filesystem::perms::owner_all);
  write_file(folder / "net.dot", {"mine"});
  auto expected = contents();
  CHECK(run_fovea(folder, "graph run --out net.svg --json", "PATH=bin").result()["dot"].is_null());
  expected[folder / "net.svg"] = "drawn\n";
  CHECK((contents() == expected));

  write_file(folder / "net.svg", {"mine"});
  run_fovea(folder, "graph run --out net.dot --json", "PATH=bin").result();
  CHECK(read_file(folder / "net.svg") == "mine");
  CHECK_CONTAINS(read_file(folder / "net.dot"), "digraph");
  CHECK_CONTAINS(run_fovea(folder, "graph run --out net.svg", "PATH=none").err,
                 "Graphviz is not installed");
}

TEST_CASE_FIXTURE(Fixture, "a new run does not replace pictures that it finds in its folder") {
  write_file(folder / "mine/samples/step-0000001.png", {"mine"});
  check_is_refused("train --model srresnet --crop 16 --steps 1 --data small --out mine",
                   "would overwrite mine/samples");
}

TEST_CASE_FIXTURE(Fixture, "output that cannot be written is one error, at once") {
  for (const std::string command :
       {"predict run small", "downscale small --out out", "compare small small"}) {
    const Outcome outcome = run_fovea(folder, command + " --json >/dev/full");
    CHECK(outcome.status == 1);
    CHECK(outcome.err == "error: cannot write the output: No space left on device\n");
  }
  CHECK_FALSE(exists(folder / "out/across/1.png"));
}

TEST_CASE_FIXTURE(Fixture, "a number with a zero in front is decimal") {
  const std::string command = "train --model dog-cnn --data small --json ";
  const auto padded =
      run_fovea(folder, command + "--epochs 010 --seed 08 --threads 09 --image-size 016").result();
  CHECK(padded["epochs"] == 10);
  CHECK(padded["loss"] == run_fovea(folder, command + "--epochs 10 --seed 8").result()["loss"]);
  CHECK(run_fovea(folder, "summary cnn9 --classes 0100 --json")
            .result()["layers"]
            .back()["shape"]
            .back() == 100);
  CHECK(run_fovea(folder, "downscale originals/down/0.png --scale 010 --out a.png --json")
            .result()["width"] == 2);
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
