// Marks submissions to an assignment. See docs/grading.md.
#include <deque>
#include <future>
#include <random>

#include "experiments/cli/commands.h"
#include "experiments/cli/output_guard.h"
#include "experiments/grading/marks.h"

namespace fovea::cli {
namespace {

struct GradeOptions {
  Path assignment;
  Path submissions;
  Path out;
  std::optional<uint32_t> seed;
  std::optional<double> time_limit;
};

void add_grade_options(CLI::App& app, GradeOptions& options) {
  app.add_option("assignment", options.assignment, "A folder with an assignment.json")
      ->required()
      ->default_str("");
  app.add_option(
         "submissions", options.submissions,
         "A file, or a folder with a file or a folder for each student [the assignment's starter]")
      ->default_str("");
  app.add_option("--out", options.out, "A folder for marks.csv and Gradescope's results.json")
      ->default_str("");
  app.add_option("--seed", options.seed, "Of the tests' inputs [a new one each time]");
  app.add_option("--time-limit", options.time_limit, "Seconds for each test [the assignment's]")
      ->check(within(0.01, 1e5));
}

Path results_file(const Path& out, const grading::Submissions& submissions,
                  const std::string& name) {
  return (submissions.is_class ? out / name : out) / "results.json";
}

void check_grade_outputs(const Session& session, const Path& out,
                         const grading::Submissions& submissions) {
  const OutputGuard guard(session, {});
  guard.check(out / "marks.csv", NamedBy::Command);
  for (const grading::Submission& submission : submissions.all) {
    const Path file = results_file(out, submissions, submission.name);
    guard.check(file, NamedBy::Command);
    create_directories(file.parent_path());
  }
}

int run_grade(const Session& session, const GradeOptions& options) {
  grading::Assignment assignment(options.assignment);
  assignment.seconds = options.time_limit.value_or(assignment.seconds);
  assignment.card = session.emu_card.value_or(assignment.card);
  const grading::Submissions submissions = find_submissions(
      assignment, options.submissions.empty() ? assignment.starter : options.submissions);
  if (!options.out.empty()) check_grade_outputs(session, options.out, submissions);
  const uint32_t seed = options.seed.value_or(std::random_device()());
  say(session, fmt::format("{}, with --seed {}", assignment.title, seed));

  const grading::Marker marker(assignment, seed);
  const size_t workers =
      session.threads.value_or(std::max(1U, std::thread::hardware_concurrency()));
  std::deque<std::future<grading::Marked>> pending;
  std::vector<grading::Marked> all;
  for (auto next = submissions.all.begin(); all.size() < submissions.all.size();
       pending.pop_front()) {
    for (; next != submissions.all.end() && pending.size() < workers; ++next)
      pending.push_back(
          std::async(std::launch::async, [&marker, next] { return marker.mark(*next); }));
    const grading::Marked& marked = all.emplace_back(pending.front().get());
    const Json results = for_gradescope(assignment, marked, seed);
    if (!options.out.empty()) {
      write_file(results_file(options.out, submissions, marked.name),
                 {results.dump(2, ' ', false, Json::error_handler_t::replace), "\n"});
    }
    report(session,
           {{"submission", marked.name},
            {"marks", marked.marks},
            {"out_of", assignment.marks()},
            {"passed", marked.has_passed},
            {"seed", seed},
            {"tests", results["tests"]}},
           submissions.is_class ? fmt::format("{}: {:g} of {:g}", printable(marked.name),
                                              marked.marks, assignment.marks())
                                : feedback(assignment, marked));
  }
  if (!options.out.empty())
    write_file(options.out / "marks.csv", {to_csv(marks_table(assignment, all))});
  return submissions.is_class || all[0].has_passed ? 0 : 1;
}

}  // namespace

Command grade_command() {
  return {"grade", "Mark students' CUDA or C++ on fresh random inputs",
          "examples/labs/8_reduction submissions --out marks", add_grade_options, run_grade};
}

}  // namespace fovea::cli
