#include "experiments/grading/marks.h"

#include <sstream>

namespace fovea::grading {
namespace {

/// Set off, so that nothing that the student prints can pass for a verdict.
std::string quoted_output(const Result& result) {
  std::string text;
  std::istringstream lines(result.failure.empty() ? "" : result.output);
  for (std::string line; std::getline(lines, line);) text += "\n       | " + printable(line);
  return text;
}

std::string remark_on(const Result& result) {
  return printable(result.failure.empty() ? result.measured : result.failure) +
         quoted_output(result);
}

double earned(const Test& test, const Result& result) {
  return result.failure.empty() ? test.marks : 0;
}

}  // namespace

std::string feedback(const Assignment& assignment, const Marked& marked) {
  std::string text;
  if (!marked.was_run) text = fmt::format("WRONG  {}\n", remark_on(marked.results[0]));
  for (size_t i = 0; i < marked.results.size() && marked.was_run; ++i) {
    const std::string remark = remark_on(marked.results[i]);
    text += fmt::format("{}  {}{}{}\n", marked.results[i].failure.empty() ? "ok   " : "WRONG",
                        assignment.tests[i].name, remark.empty() ? "" : ": ", remark);
  }
  return text + fmt::format("{:g} of {:g} marks\n{}", marked.marks, assignment.marks(),
                            marked.has_passed ? "PASS" : "FAIL");
}

nlohmann::ordered_json for_gradescope(const Assignment& assignment, const Marked& marked,
                                      uint64_t seed) {
  auto tests = nlohmann::ordered_json::array();
  for (size_t i = 0; i < marked.results.size(); ++i) {
    const Test& test = assignment.tests[i];
    const Result& result = marked.results[i];
    tests.push_back({{"name", test.name},
                     {"score", earned(test, result)},
                     {"max_score", test.marks},
                     {"status", result.failure.empty() ? "passed" : "failed"},
                     {"output", remark_on(result)},
                     {"output_format", "text"},
                     {"visibility", test.is_hidden ? "after_published" : "visible"}});
  }
  return {{"score", marked.marks}, {"extra_data", {{"seed", seed}}}, {"tests", tests}};
}

Table marks_table(const Assignment& assignment, const std::vector<Marked>& all) {
  Table table{"", assignment.title, {{"submission", ""}, {"marks", ""}, {"out_of", ""}}};
  for (const Test& test : assignment.tests) table.columns.push_back({test.name, ""});
  table.columns.push_back({"first_failure", ""});
  for (const Marked& marked : all) {
    std::vector<Cell> row{marked.name, marked.marks, assignment.marks()};
    std::string first_failure;
    for (size_t i = 0; i < marked.results.size(); ++i) {
      row.emplace_back(earned(assignment.tests[i], marked.results[i]));
      if (first_failure.empty()) first_failure = printable(marked.results[i].failure);
    }
    row.emplace_back(first_failure);
    table.rows.push_back(row);
  }
  return table;
}

}  // namespace fovea::grading
