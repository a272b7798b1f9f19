// Labels that are not classes: lists of labels, and numbers.
#pragma once

#include "data/dataset.h"

namespace fovea {

/// Joins the cells or rows that together make one image's label.
constexpr char kPartSeparator = '\x1f';

/// A label's text, cut at each kPartSeparator.
std::vector<std::string> parts_of(const std::string& label);

/// Takes a data set that has each different text as a class, and reads those texts as the task's
/// values. `titles` name a regression's numbers. A `known` label is never cut into parts.
Dataset with_values(Dataset data, TaskKind task, const std::vector<std::string>& titles,
                    const std::vector<std::string>& known);

}  // namespace fovea
