#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <regex>
#include <thread>

#include "tensor/error.h"
#include "tensor/support/partial.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("locks");

/// Runs `work` in that many processes at once, and returns how many failed.
int failures_among(int processes, const std::function<void()>& work) {
  std::vector<pid_t> children(processes);
  for (pid_t& child : children) {
    child = fork();
    if (child == 0) _exit(error_of(work) == "no error" ? 0 : 1);
  }
  int failures = 0;
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    failures += status != 0 ? 1 : 0;
  }
  return failures;
}

TEST_CASE("a lock is on a hidden file, which only its holder removes") {
  const TempFolder folder;
  {
    const FolderLock first(folder.path());
    REQUIRE(first.try_lock());
    CHECK_FALSE(FolderLock(folder.path()).try_lock());
    CHECK(is_regular_file(folder / ".fovea.lock"));
    CHECK(failures_among(1, [&] {
            if (FolderLock(folder.path()).try_lock()) fail("it was not refused");
          }) == 0);
  }
  CHECK(is_empty(folder.path()));
}

TEST_CASE("the lock of a process that died is free") {
  const TempFolder folder;
  failures_among(1, [&] {
    const FolderLock lock(folder.path());
    lock.lock();
    _exit(0);
  });
  REQUIRE_FALSE(is_empty(folder.path()));
  CHECK(FolderLock(folder.path()).try_lock());
  CHECK(is_empty(folder.path()));
}

TEST_CASE("processes take turns, though the lock's file comes and goes") {
  const TempFolder folder;
  write_file(folder / "count", {"0"});
  const auto count = [&] {
    for (int i = 0; i < 25; ++i) {
      const FolderLock lock(folder.path());
      lock.lock();
      write_file(folder / "count", {std::to_string(std::stoi(read_file(folder / "count")) + 1)});
    }
  };
  CHECK(failures_among(4, count) == 0);
  CHECK(read_file(folder / "count") == "100");
}

TEST_CASE("writers with one process number, as in two containers, never mix their files") {
  const TempFolder folder;
  const Path file = folder / "file";
  std::atomic<int> faults = 0;
  const auto write = [&](char letter) {
    const std::string text(100'000, letter);
    for (int i = 0; i < 20; ++i) {
      std::string seen;
      const std::string error = error_of([&] {
        write_file(file, {text});
        seen = read_file(file);
      });
      if (error != "no error" || seen != std::string(text.size(), seen[0])) faults += 1;
    }
  };
  std::thread other(write, 'a');
  write('b');
  other.join();
  CHECK(faults == 0);
  CHECK(partial_name(file) != partial_name(file));
  CHECK(std::regex_match(partial_name("a.csv").string(), std::regex(R"(a\.csv\.\d+\.partial)")));
}

TEST_CASE("only old partial files are cleared, and a folder that was cleared is never used") {
  const TempFolder folder;
  const PartialFolder suspended(folder / "data");
  write_file(suspended.path() / "first", {"1"});
  write_file(folder / "old", {"1"});
  for (const Path& path : {suspended.path().parent_path(), folder / "old"})
    last_write_time(path, last_write_time(path) - std::chrono::hours(25));
  write_file(folder / "busy.1.partial", {"1"});

  remove_abandoned_partials(folder.path());
  CHECK(exists(folder / "old"));
  CHECK(exists(folder / "busy.1.partial"));
  CHECK_FALSE(exists(suspended.path()));

  create_directories(suspended.path());
  write_file(suspended.path() / "second", {"2"});
  CHECK_FAILS(suspended.move_into_place(), "was removed while it was being filled");
  CHECK_FALSE(exists(folder / "data"));
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
