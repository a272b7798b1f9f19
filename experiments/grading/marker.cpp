#include "experiments/grading/marker.h"

#include <cmath>
#include <cstring>
#include <future>
#include <sstream>

#include "experiments/cuda/cost_report.h"

namespace fovea::grading {
namespace {

constexpr double kCompileSeconds = 120;
constexpr size_t kMostOutput = 1500;

/// The limits that every test of CUDA has.
bool is_about_the_host(const std::string& key) {
  return key == "launches" || key.starts_with("bytes_to") || key == "bytes_copied";
}

Path scratch_name() { return std::filesystem::temp_directory_path() / "fovea-grade"; }

/// Each entry is three lines: its kind, its name, and its numbers.
Answers read_answers(const Path& path) {
  Answers answers;
  std::ifstream file(path);
  for (std::string kind, name, numbers;
       getline(file, kind) && getline(file, name) && getline(file, numbers);) {
    std::vector<double> values;
    std::istringstream words(numbers);
    for (std::string word; words >> word;) values.push_back(std::strtod(word.c_str(), nullptr));
    if (kind == "answer") answers.values[name] = values;
    if (kind == "measure" && !values.empty()) answers.measures[name] = values[0];
    if (kind == "complaint" && answers.complaint.empty()) answers.complaint = name;
    answers.is_complete = kind == "end";
  }
  return answers;
}

std::string difference(const Answers& actual, const Answers& expected, double tolerance) {
  for (const auto& [name, right] : expected.values) {
    const auto found = actual.values.find(name);
    const std::vector<double> ours =
        found != actual.values.end() ? found->second : std::vector<double>();
    if (ours.size() != right.size())
      return fmt::format("{} has {} values, not {}", name, ours.size(), right.size());
    for (size_t i = 0; i < ours.size(); ++i) {
      const bool is_near = ours[i] == right[i] ||
                           std::abs(ours[i] - right[i]) <= tolerance * (1 + std::abs(right[i]));
      if (is_near) continue;
      return fmt::format("{}[{}] is {:.7g}, not {:.7g}{}", name, i, ours[i], right[i],
                         std::isnan(ours[i]) ? "; was it never written?" : "");
    }
  }
  return "";
}

std::string failure_of(const cuda::Outcome& outcome, const Answers& answers, bool is_cuda) {
  if (outcome.findings && !outcome.findings->faults.empty())
    return outcome.findings->faults[0].message;
  if (outcome.ending.is_out_of_time) return "it ran out of time";
  if (outcome.ending.signal != 0)
    return fmt::format("it crashed: {}", strsignal(outcome.ending.signal));
  if (!answers.is_complete || outcome.ending.status != 0 || (is_cuda && !outcome.findings))
    return "it ended the program before the test was over";
  return "";
}

/// The line with the most of this count, if it is one that lines have.
std::string worst_line(const std::string& key, const nlohmann::ordered_json& lines) {
  if (lines.empty() || !lines[0].contains(key)) return "";
  const auto& worst =
      *std::ranges::max_element(lines.get_ref<const nlohmann::ordered_json::array_t&>(), {},
                                [&](const auto& line) { return line[key].template get<double>(); });
  return fmt::format(", most of all on line {}", worst["line"].get<int>());
}

void check_limits(const Test& test, const Answers& answers, const toolkit::KernelRecord& cost,
                  Result& result) {
  nlohmann::ordered_json measures = cuda::to_json(cost, /*inspect=*/true);
  for (const auto& [key, value] : answers.measures) measures[key] = value;
  const auto check = [&](const std::string& key, double limit, bool is_most) {
    if (!measures[key].is_number())
      fail("the test '{}' limits '{}', which nothing measures", test.name, key);
    const double value = measures[key];
    const std::string text = fmt::format("{} is {:.9g}", key, value);
    if (!is_about_the_host(key) && result.measured.find(text) == std::string::npos)
      result.measured += (result.measured.empty() ? "" : ", ") + text;
    if ((is_most ? value <= limit : value >= limit) || !result.failure.empty()) return;
    result.failure = fmt::format("{}, and must be at {} {:.9g}{}", text, is_most ? "most" : "least",
                                 limit, is_most ? worst_line(key, measures["lines"]) : "");
    if (is_about_the_host(key) && is_most == (key != "launches"))
      result.failure += ": do the work in kernels";
  };
  for (const auto& [key, limit] : test.at_least) check(key, limit, /*is_most=*/false);
  for (const auto& [key, limit] : test.at_most) check(key, limit, /*is_most=*/true);
}

std::string end_of(const Path& path) {
  std::ifstream file(path, std::ios::ate);
  file.seekg(std::max<std::streamoff>(0, file.tellg() - std::streamoff{kMostOutput}));
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace

Marker::Marker(const Assignment& assignment, uint64_t seed)
    : assignment_(assignment), seed_(seed), scratch_(scratch_name()) {
  const PartialFolder reference(scratch_name());  // It is gone before any student's code runs.
  try {
    auto harness = std::async(std::launch::async, [&] {
      return compile(assignment.harness, assignment.harness.filename(), scratch_.path());
    });
    const Path object =
        compile(assignment.reference, assignment.reference.filename(), reference.path());
    harness_ = harness.get();
    compiler_in(reference.path())
        .link({harness_, object}, reference.path() / "program", reference.path());
  } catch (const cuda::CompileError& error) {
    fmt::print(stderr, "{}", error.log);
    fail("the assignment itself does not compile: {}", error.what());
  }
  for (size_t test = 0; test < assignment.tests.size(); ++test) {
    Attempt made = attempt(test, reference.path(), /*is_reference=*/true);
    if (!made.result.failure.empty())
      fail("the assignment's reference fails '{}': {}", assignment.tests[test].name,
           made.result.failure);
    check_limits(assignment.tests[test], made.answers, {}, made.result);  // For a mistyped limit.
    expected_.push_back(std::move(made.answers));
  }
}

cuda::Compiler Marker::compiler_in(const Path& folder) const {
  return {assignment_.language,
          assignment_.card,
          {},
          {.folder = folder, .seconds = kCompileSeconds, .memory_bytes = size_t{4} << 30}};
}

/// In a folder with nothing else but the assignment's headers, and then those beside the source.
Path Marker::compile(const Path& source, const Path& name, const Path& folder) const {
  for (const Path& beside : {assignment_.folder, absolute(source).parent_path()}) {
    for (const Path& file : std::filesystem::directory_iterator(beside)) {
      std::error_code is_there_already;
      if (file.extension() == ".h" || file.extension() == ".cuh")
        copy_file(file, folder / file.filename(), is_there_already);
    }
  }
  try {
    std::ofstream(folder / name) << read_file(source);
  } catch (const Error& error) {
    throw cuda::CompileError(error.what());
  }
  Path object = folder / "code.o";
  compiler_in(folder).compile(name, object, folder);
  return object;
}

Marker::Attempt Marker::attempt(size_t test, const Path& folder, bool is_reference) const {
  const Test& wanted = assignment_.tests[test];
  const Path answers = folder / "answers";
  const Path output = folder / "output";
  remove(answers);
  remove(output);
  cuda::Process process{
      {folder / "program", answers, std::to_string(seed_ + test), is_reference ? "host" : "device"},
      folder,
      output,
      output};
  process.words.insert(process.words.end(), wanted.arguments.begin(), wanted.arguments.end());
  process.seconds = is_reference ? kCompileSeconds : assignment_.seconds;
  process.memory_bytes = assignment_.memory_bytes;
  const bool counts = !is_reference && wanted.at_most.size() + wanted.at_least.size() > 3;
  const cuda::Outcome outcome = cuda::run_emulated(process, counts, folder);
  Attempt made{read_answers(answers), {.output = end_of(output)}};
  made.result.failure =
      failure_of(outcome, made.answers, assignment_.language == cuda::Language::Cuda);
  if (!outcome.findings) return made;
  made.cost = cuda::total_of(outcome.findings->kernels);
  made.answers.measures["bytes_to_host"] = static_cast<double>(outcome.findings->bytes_to_host) -
                                           made.answers.measures["answered_bytes"];
  made.answers.measures["bytes_copied"] = static_cast<double>(outcome.findings->bytes_copied);
  if (!outcome.findings->faults.empty()) made.result.output.clear();  // It would only repeat it.
  return made;
}

Result Marker::judge(size_t test, const Path& folder) const {
  auto [answers, result, cost] = attempt(test, folder, /*is_reference=*/false);
  if (result.failure.empty()) result.failure = answers.complaint;
  if (result.failure.empty())
    result.failure = difference(answers, expected_[test], assignment_.tolerance);
  if (result.failure.empty()) check_limits(assignment_.tests[test], answers, cost, result);
  return result;
}

Marked Marker::mark(const Submission& submission) const {
  Marked marked{submission.name, {}};
  const PartialFolder scratch(scratch_name());
  const Path folder = scratch.path();
  Result refusal{submission.problem};
  try {
    if (refusal.failure.empty()) {
      const Path object = compile(submission.file, assignment_.starter.filename(), folder);
      compiler_in(folder).link({harness_, object}, folder / "program", folder);
    }
  } catch (const cuda::CompileError& error) {
    refusal = {error.what(), "", error.log.substr(0, kMostOutput)};
  }
  marked.was_run = refusal.failure.empty();
  for (size_t test = 0; test < assignment_.tests.size(); ++test) {
    const Result& result =
        marked.results.emplace_back(marked.was_run ? judge(test, folder) : refusal);
    marked.marks += result.failure.empty() ? assignment_.tests[test].marks : 0;
    marked.has_passed &= result.failure.empty();
  }
  return marked;
}

}  // namespace fovea::grading
