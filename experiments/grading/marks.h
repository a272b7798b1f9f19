// Marks as a student, a spreadsheet and Gradescope take them.
#pragma once

#include <nlohmann/json.hpp>

#include "experiments/grading/marker.h"
#include "experiments/report/table.h"

namespace fovea::grading {

/// A line for each test, then the marks, and PASS or FAIL.
std::string feedback(const Assignment& assignment, const Marked& marked);
/// The contents of results.json.
nlohmann::ordered_json for_gradescope(const Assignment& assignment, const Marked& marked,
                                      uint64_t seed);
/// A row for each submission, and a column for each test.
Table marks_table(const Assignment& assignment, const std::vector<Marked>& all);

}  // namespace fovea::grading
