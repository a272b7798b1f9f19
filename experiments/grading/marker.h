// Marks submissions. The harness runs twice on the same random input, each time in a process of its
// own: once with the reference, and once with the student's code. Their answers are compared here,
// so the student's process holds neither the right answer nor the verdict.
#pragma once

#include "experiments/grading/assignment.h"
#include "tensor/support/partial.h"

namespace fovea::grading {

/// What the harness wrote. See kernels/toolkit/include/fovea_test.h.
struct Answers {
  std::map<std::string, std::vector<double>> values;
  std::map<std::string, double> measures;
  std::string complaint;
  bool is_complete = false;
};

struct Result {
  std::string failure;        ///< Empty if the test is passed.
  std::string measured = {};  ///< The measures that have limits.
  std::string output = {};    ///< The end of what the code or its compiler printed.
};

struct Marked {
  std::string name;
  std::vector<Result> results;  ///< For each test.
  double marks = 0;
  bool has_passed = true;
  bool was_run = true;
};

class Marker {
 public:
  /// Builds and runs the reference. A failure of that is an Error, and never a student's mark.
  Marker(const Assignment& assignment, uint64_t seed);

  /// It may be called from several threads.
  Marked mark(const Submission& submission) const;

 private:
  struct Attempt {
    Answers answers;
    Result result;
    toolkit::KernelRecord cost = {};
  };

  cuda::Compiler compiler_in(const Path& folder) const;
  Path compile(const Path& source, const Path& name, const Path& folder) const;
  Attempt attempt(size_t test, const Path& folder, bool is_reference) const;
  Result judge(size_t test, const Path& folder) const;

  const Assignment& assignment_;
  uint64_t seed_;
  PartialFolder scratch_;
  Path harness_;
  std::vector<Answers> expected_;
};

}  // namespace fovea::grading
