// What the labels in a table mean: which are one class, and which are no classes at all.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace fovea {

/// How many rows have each label.
using LabelCounts = std::map<std::string, int64_t>;

/// Whether a label stands for a missing value, as "NA" and "nan" do.
bool is_missing_value(const std::string& label, const LabelCounts& labels);

struct Quantity {
  double value;
  std::string unit;
};

/// Reads "3", "03", "3.5", "3,5", "3e2" and "3,500.25", and with a unit "3.5 kg", "35%" and "$3".
std::optional<Quantity> as_quantity(const std::string& label);

// In these, `title` is that of the labels' column, in lower case.

bool are_measurements(const LabelCounts& labels, const std::string& title);

/// Throws if they are texts that describe one image each.
void refuse_captions(const LabelCounts& labels, const std::string& title);

/// The class of each label. Labels that differ only in case, or are one number, share a class.
std::map<std::string, std::string> name_classes(const LabelCounts& labels);

// ---- tables/label_lists.cpp

/// Whether any label looks like several, as "spots mould" does beside "spots" and "mould".
bool are_label_lists(const LabelCounts& labels, const std::string& title);

/// The label must not be empty.
bool is_in_brackets(const std::string& label);

/// For labels that are known to be lists.
std::string likeliest_separator(const LabelCounts& labels);
/// A list in brackets needs no separator.
std::vector<std::string> cut_list(const std::string& label, const std::string& separator);

}  // namespace fovea
