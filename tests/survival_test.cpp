// Runs that are killed, that fill the disk, or that were stored by an earlier Fovea.
#include <csignal>

#include "data/support/progress.h"
#include "experiments/training/checkpoint.h"
#include "models/model_file.h"
#include "tests/command.h"
#include "tests/image_files.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("survival");

std::vector<Path> names_in(const Path& folder) {
  std::vector<Path> names;
  for (const Path& file : std::filesystem::recursive_directory_iterator(folder))
    names.push_back(file.lexically_relative(folder));
  // Each start has an event file of its own, with the time of day in it.
  std::erase_if(names, [](const Path& name) { return contains(name, "tfevents"); });
  std::ranges::sort(names);
  return names;
}

void check_same_files(const Path& first, const Path& second) {
  REQUIRE(names_in(first) == names_in(second));
  for (const Path& name : names_in(first)) {
    if (is_regular_file(first / name) && name != "command.txt")  // That names the folder.

      CHECK_MESSAGE((read_file(first / name) == read_file(second / name)), name);
  }
}

/// The clock only spreads the kills over the run. If it finishes before they are all dealt, it is
/// checked and started again.
void check_survives_kills(const TempFolder& folder, const std::string& options,
                          int steps_per_kill) {
  const int kills = std::stoi(environment("FOVEA_TEST_KILLS", "3"));
  const std::string command = fmt::format("train --data data --json --resume --steps {} {} --out ",
                                          steps_per_kill * kills, options);
  const auto seconds_to_finish = [&](const std::string& out) {
    const Stopwatch clock;
    run_fovea(folder, command + out).result();
    return clock.seconds();
  };
  const double whole = seconds_to_finish("whole");
  double longest = seconds_to_finish("whole") + 3 * whole / (kills + 1);  // Starting up, and more.
  Random random({1});
  for (int dealt = 0; dealt < kills;) {
    const std::string limit = fmt::format("timeout --foreground --preserve-status -s KILL {:.3f}",
                                          random.uniform(0.001, longest));
    const Outcome outcome = run_fovea(folder, command + "killed", limit);
    if (outcome.status == 128 + SIGKILL) {
      dealt += 1;
      continue;
    }
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    check_same_files(folder / "whole", folder / "killed");
    remove_all(folder / "killed");
    longest *= 0.7;
  }
  seconds_to_finish("killed");
  check_same_files(folder / "whole", folder / "killed");
}

TEST_CASE("a classifier that is killed again and again ends as an unbroken one does") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 7, 16, 1);
  check_survives_kills(folder, "--batch 4 --augment flip,shift --checkpoint-every 3", 12);
}

TEST_CASE("so does SRGAN") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 1, 100, 1);
  check_survives_kills(
      folder, "--model srgan --loss l1 --batch 1 --checkpoint-every 2 --report-every 3", 2);
}

TEST_CASE("a full disk is a loud failure that loses nothing") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 4, 8, 1);
  const std::string command =
      "train --data data --batch 2 --steps 9 --checkpoint-every 3 --json --resume --out ";
  run_fovea(folder, command + "whole").result();
  run_fovea(folder, command + "run >/dev/full");  // Its first report ends it.
  const std::vector<Path> before = names_in(folder / "run");

  // There is room for the model, but not for a checkpoint.
  const Outcome full = run_fovea(folder, command + "run", "prlimit --fsize=3000000");
  CHECK(full.status == 1);
  CHECK_CONTAINS(full.err, "error: cannot write run/checkpoint.safetensors: File too large");
  CHECK(names_in(folder / "run") == before);
  CHECK(Checkpoint::load(folder / "run/checkpoint.safetensors").steps == 4);

  write_file(folder / "run/checkpoint.safetensors.123.partial", {"what a kill leaves"});
  run_fovea(folder, command + "run").result();
  check_same_files(folder / "whole", folder / "run");
}

TEST_CASE("a run neither overwrites nor shares another's folder") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 2, 8, 1);
  const std::string command = "train --data data --steps 1 --json";
  CHECK(run_fovea(folder, command).result()["model"] == "runs/cnn9-data/model.safetensors");
  CHECK(run_fovea(folder, command).result()["model"] == "runs/cnn9-data-2/model.safetensors");
  CHECK_CONTAINS(run_fovea(folder, command + " --seed 1 --out runs/cnn9-data").err,
                 "already holds a run");
  check_same_files(folder / "runs/cnn9-data", folder / "runs/cnn9-data-2");

  write_file(folder / "mine/split.csv", {"notes"});
  CHECK_CONTAINS(run_fovea(folder, command + " --out mine").err, "would overwrite mine/split.csv");
  CHECK(read_file(folder / "mine/split.csv") == "notes");

  const FolderLock other_run(folder / "busy");
  other_run.lock();
  CHECK_CONTAINS(run_fovea(folder, command + " --resume --out busy").err, "another run is writing");
  for (const Path& file : std::filesystem::directory_iterator(folder / "busy"))
    CHECK(file.filename() == ".fovea.lock");
}

TEST_CASE("a run that is too large for memory says so, and can start again smaller") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 1, 16, 1);
  const std::string command =
      "train --model srresnet --data data --crop 16 --steps 1 --out run --batch ";
  CHECK_CONTAINS(run_fovea(folder, command + "1000000000").err, "out of memory: lower the batch");
  CHECK(run_fovea(folder, command + "2").status == 0);
  CHECK_CONTAINS(run_fovea(folder, "upscale data --out big --model run/checkpoint.safetensors").err,
                 "is a checkpoint");
}

/// As PGM, because a checkpoint knows its images by their bytes, which an encoder might change.
void write_stored_runs_data(const TempFolder& folder, Depth depth = Depth::U8) {
  for (int image = 0; image < 8; ++image) {
    std::string file = depth == Depth::U8 ? "P5 16 16 255\n" : "P5 16 16 65535\n";
    for (int i = 0; i < 256; ++i) {
      if (depth == Depth::U16) file += '\x1C';
      file += static_cast<char>(((image % 2 == 0 ? i / 16 : i) & 2) * 90 + i * (image + 1) % 50);
    }
    write_file(folder / fmt::format("data/{}/{}.pgm", image % 2 == 0 ? "across" : "down", image),
               {file});
  }
}

TEST_CASE("a model of format version 1 gives what it gave") {
  const TempFolder folder;
  write_stored_runs_data(folder);
  Classifier model = load_classifier(stored_file("model-v1.safetensors"));
  CHECK(model.classes == std::vector<std::string>{"across", "down"});
  const Prediction best = model.predict(load_image(folder / "data/down/1.pgm"), 1).front();
  CHECK(best.index == 1);
  CHECK(best.probability == doctest::Approx(0.7462016).epsilon(1e-5));
}

TEST_CASE("a checkpoint of format version 1 goes on to where it went") {
  const TempFolder folder;
  write_stored_runs_data(folder);
  SUBCASE("with only the files that it trained on") {}
  SUBCASE("beside a file that it had to skip, and that can be read today") {
    write_file(folder / "data/down/runs.bmp", {run_length_bmp(8, {4, 1, 0, 0, 4, 2, 0, 1})});
    CHECK(load_image(folder / "data/down/runs.bmp").width == 4);
  }
  copy_file(stored_file("checkpoint-v1.safetensors"), folder / "run/checkpoint.safetensors");
  const Outcome outcome =
      run_fovea(folder,
                "train --model dog-cnn --data data --batch 2 --steps 9 --device cpu "
                "--resume --out run --json");
  CHECK(outcome.objects().front()["epoch"] == 2);
  CHECK(outcome.result()["loss"].get<double>() == doctest::Approx(0.2065376).epsilon(1e-4));
}

TEST_CASE("a model of format version 2 gives what it gave, and knows what it was trained on") {
  const TempFolder folder;
  write_stored_runs_data(folder, Depth::U16);
  const Path file = stored_file("model-v2.safetensors");
  const Prediction best = load_classifier(file).predict(folder / "data/down/1.pgm", 1).front();
  CHECK(best.index == 1);
  CHECK(best.probability == doctest::Approx(0.6334291).epsilon(1e-5));
  copy_file(file, folder / "run/model.safetensors");
  CHECK(run_fovea(folder, "eval run --data data --json").result()["images"] == 2);
}

TEST_CASE("a checkpoint of format version 2 goes on to where it went") {
  const TempFolder folder;
  write_stored_runs_data(folder, Depth::U16);
  copy_file(stored_file("checkpoint-v2.safetensors"), folder / "run/checkpoint.safetensors");
  const Outcome outcome =
      run_fovea(folder,
                "train --model dog-cnn --data data --image-size 16x24 --batch 2 --steps 9 "
                "--device cpu --resume --out run --json");
  CHECK(outcome.objects().front()["epoch"] == 2);
  CHECK(outcome.result()["loss"].get<double>() == doctest::Approx(0.3466340).epsilon(1e-4));
}

TEST_CASE("a newer version is refused by name") {
  const TempFolder folder;
  const auto newer = [&](const char* name, const char* key) {
    TensorFile contents = load_safetensors(stored_file(name));
    contents.metadata.at(key) = "4";
    save_safetensors(folder / name, contents);
    return folder / name;
  };
  const char* cause = "it has format version 4, and this Fovea reads versions 1 to ";
  CHECK_FAILS(load_classifier(newer("model-v1.safetensors", "fovea.format_version")), cause);
  CHECK_FAILS(Checkpoint::load(newer("checkpoint-v1.safetensors", "fovea.checkpoint_version")),
              cause);
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
