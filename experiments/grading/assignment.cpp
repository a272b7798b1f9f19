#include "experiments/grading/assignment.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

namespace fovea::grading {
namespace {

using nlohmann::json;

void check_keys(const json& object, const std::set<std::string>& known) {
  if (!object.is_object()) fail("{} is not an object", object.dump());
  for (const auto& [key, value] : object.items()) {
    if (!known.contains(key)) fail("'{}' is not one of its keys", key);
  }
}

double positive(const json& object, const char* key, double usual) {
  const double value = object.value(key, usual);
  if (value <= 0) fail("{} must be above 0", key);
  return value;
}

Test read_test(const json& object, bool is_hidden) {
  check_keys(object, {"name", "arguments", "marks", "at_most", "at_least"});
  Test test{object.at("name"),
            {},
            object.value("marks", 1.0),
            is_hidden,
            object.value("at_most", json::object()),
            object.value("at_least", json::object())};
  if (test.marks < 0) fail("the marks of '{}' are below 0", test.name);
  for (const int64_t argument : object.value("arguments", std::vector<int64_t>()))
    test.arguments.push_back(std::to_string(argument));
  return test;
}

void read_tests(const json& object, bool is_hidden, std::vector<Test>& tests) {
  for (const json& entry : object.at("tests")) {
    const Test test = read_test(entry, is_hidden);
    if (std::ranges::count(tests, test.name, &Test::name) > 0)
      fail("two tests are named '{}'", test.name);
    tests.push_back(test);
  }
}

template <class Read>
void read_json(const Path& file, Read read) {
  const std::string text = read_file(file);
  try {
    read(json::parse(text));
  } catch (const std::exception& error) {
    const std::string_view message = error.what();  // The library's start with a code in brackets.
    fail("cannot use {}: {}", file.string(),
         message.substr(message.starts_with('[') ? message.find("] ") + 2 : 0));
  }
}

bool is_junk(const Path& path) {
  return path.filename().string().starts_with('.') || path.filename() == "__MACOSX";
}

/// The file with the starter's name, or else the only one of its kind.
Submission find_in(const Path& folder, const Path& starter) {
  std::vector<Path> named;
  std::vector<Path> alike;
  for (auto entry = std::filesystem::recursive_directory_iterator(folder); entry != end(entry);
       ++entry) {
    if (is_junk(*entry)) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file() && entry->path().extension() == starter.extension()) {
      (entry->path().filename() == starter.filename() ? named : alike).push_back(*entry);
    }
  }
  const std::string name = folder.filename();
  if (is_regular_file(folder / starter.filename())) return {name, folder / starter.filename()};
  const std::vector<Path>& found = named.empty() ? alike : named;
  if (found.size() == 1) return {name, found[0]};
  return {name,
          {},
          fmt::format("there is {} {}", named.empty() ? "no" : "more than one",
                      starter.filename().string())};
}

}  // namespace

Assignment::Assignment(const Path& folder) : folder(absolute(folder)) {
  read_json(folder / "assignment.json", [&](const json& object) {
    check_keys(object, {"title", "starter", "uses_fovea", "card", "tolerance", "seconds",
                        "megabytes", "tests"});
    title = object.at("title");
    starter = this->folder / object.at("starter").get<std::string>();
    if (starter.extension() != ".cu")
      language =
          object.value("uses_fovea", false) ? cuda::Language::CppWithFovea : cuda::Language::Cpp;
    card = object.value("card", card);
    tolerance = object.value("tolerance", tolerance);
    seconds = positive(object, "seconds", seconds);
    memory_bytes = static_cast<size_t>(positive(object, "megabytes", 4096)) << 20;
    read_tests(object, /*is_hidden=*/false, tests);
  });
  if (exists(folder / "hidden.json")) {
    read_json(folder / "hidden.json", [&](const json& object) {
      check_keys(object, {"tests"});
      read_tests(object, /*is_hidden=*/true, tests);
    });
  }
  if (tests.empty()) fail("{} has no tests", (folder / "assignment.json").string());
  harness = (this->folder / "harness").replace_extension(starter.extension());
  reference = (this->folder / "reference").replace_extension(starter.extension());
  if (language != cuda::Language::Cuda) return;
  for (Test& test : tests) {  // The work must be done on the device.
    test.at_least.emplace("launches", 1);
    test.at_most.emplace("bytes_to_host", 0);
    test.at_most.emplace("bytes_copied", 64);  // Enough to put a last sum in its place.
  }
}

double Assignment::marks() const {
  double total = 0;
  for (const Test& test : tests) total += test.marks;
  return total;
}

Submissions find_submissions(const Assignment& assignment, const Path& path) {
  if (!is_directory(path)) {
    open_file(path);
    return {{{path.stem(), path}}};
  }
  if (exists(path / assignment.starter.filename()))
    return {{find_in(canonical(path), assignment.starter)}};
  std::vector<Submission> all;
  std::vector<Submission> others;
  for (const Path& entry : std::set<Path>(std::filesystem::directory_iterator(path), {})) {
    if (is_junk(entry)) continue;
    if (is_directory(entry)) {
      all.push_back(find_in(entry, assignment.starter));
    } else if (entry.extension() == assignment.starter.extension()) {
      all.push_back({is_directory(path / entry.stem()) ? entry.filename() : entry.stem(), entry});
    } else {
      others.push_back({entry.filename(),
                        {},
                        fmt::format("it is no {} file", assignment.starter.extension().string())});
    }
  }
  if (all.empty()) return {{find_in(canonical(path), assignment.starter)}};
  const bool is_class = all.size() > 1;
  if (is_class) all.insert(all.end(), others.begin(), others.end());
  return {std::move(all), is_class};
}

}  // namespace fovea::grading
