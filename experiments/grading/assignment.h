// An assignment's folder. docs/grading.md describes its files.
#pragma once

#include "experiments/cuda/compiler.h"

namespace fovea::grading {

struct Test {
  std::string name;
  cuda::Words arguments;
  double marks = 1;
  bool is_hidden = false;
  /// Limits on what is measured, such as "estimate". Only a right answer earns their marks.
  std::map<std::string, double> at_most = {};
  std::map<std::string, double> at_least = {};
};

struct Assignment {
  /// Throws an Error that names what is wrong with the folder.
  explicit Assignment(const Path& folder);

  double marks() const;

  Path folder;
  std::string title;
  Path starter;  ///< A submission has this file's name.
  Path harness;
  Path reference;
  cuda::Language language = cuda::Language::Cuda;
  std::string card = "sm_80";
  double tolerance = 1e-5;
  double seconds = 10;
  size_t memory_bytes = size_t{4} << 30;
  std::vector<Test> tests;
};

struct Submission {
  std::string name;
  Path file;  ///< Empty if there is a problem.
  std::string problem = {};
};

struct Submissions {
  std::vector<Submission> all;
  bool is_class = false;  ///< False for one student's file or folder.
};

/// `path` is a file, one student's folder, or a folder with a file or a folder for each student.
Submissions find_submissions(const Assignment& assignment, const Path& path);

}  // namespace fovea::grading
