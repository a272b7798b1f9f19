#include "tests/command.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <sstream>

#include "tensor/support/host.h"

namespace fovea::test {
namespace {

Path own_folder() { return program_file().parent_path(); }

}  // namespace

Path stored_file(const std::string& name) {
  const Path inside = Path("share/fovea-tests") / name;
  return exists(own_folder() / inside) ? own_folder() / inside : own_folder() / ".." / inside;
}

std::vector<nlohmann::json> Outcome::objects() const {
  std::vector<nlohmann::json> all;
  std::istringstream lines(out);
  for (std::string line; std::getline(lines, line);) all.push_back(nlohmann::json::parse(line));
  return all;
}

nlohmann::json Outcome::result() const {
  REQUIRE_MESSAGE(status == 0, err);
  return objects().back();
}

Outcome run_fovea(const TempFolder& folder, const std::string& arguments,
                  const std::string& environment) {
  const Path program = own_folder() / "fovea";
  const std::string command =
      fmt::format("cd '{}' && FOVEA_CACHE=cache HF_HUB_OFFLINE=1 {}  '{}' >.out 2>.err {}",
                  folder.path().string(), environment, program.string(), arguments);
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
  return {WEXITSTATUS(status), read_file(folder / ".out"), read_file(folder / ".err")};
}

}  // namespace fovea::test
