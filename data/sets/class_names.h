// What the labels in a table mean: which are one class, and which are no classes at all.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace fovea {

constexpr const char* kSeveralLabels = "several labels for one image are not supported";

/// How many rows have each label.
using LabelCounts = std::map<std::string, int64_t>;

/// Whether a label stands for a missing value, as "NA" and "nan" do.
bool is_missing_value(const std::string& label, const LabelCounts& labels);

/// The class of each label. Labels that differ only in case, or are one number, share a class.
/// Throws if they are lists of labels, or measurements. `title` is their column's, in lower case.
std::map<std::string, std::string> name_classes(const LabelCounts& labels,
                                                const std::string& title);

/// Throws if any label looks like several, as "spots mould" does beside "spots" and "mould".
void refuse_label_lists(const LabelCounts& labels, const std::string& title);

}  // namespace fovea
