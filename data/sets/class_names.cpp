#include "data/sets/class_names.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <regex>
#include <set>

#include "data/support/text.h"
#include "tensor/error.h"

namespace fovea {
namespace {

std::optional<double> as_number(const std::string& label) {
  const std::optional<Quantity> quantity = as_quantity(label);
  return quantity && quantity->unit.empty() ? std::optional(quantity->value) : std::nullopt;
}

bool are_mostly_numbers(const LabelCounts& labels) {
  const auto is_number = [](const auto& entry) { return as_number(entry.first).has_value(); };
  return 2 * std::ranges::count_if(labels, is_number) > std::ssize(labels);
}

bool has_decimals(const LabelCounts& labels) {
  return std::ranges::any_of(labels, [](const auto& entry) {
    const double number = as_number(entry.first).value_or(0);
    return number != std::floor(number);
  });
}

/// Classes recur, and measurements hardly do.
bool has_distinct_values(const LabelCounts& labels, const std::string& title) {
  static const std::set<std::string> measures{"age",         "area",   "count", "height",
                                              "length",      "mass",   "price", "score",
                                              "temperature", "weight", "width"};
  constexpr double kHighestGrade = 10;
  constexpr int64_t kFewestValues = 8;
  std::set<double> values;
  int64_t rows = 0;
  for (const auto& [label, count] : labels) {
    if (const std::optional<Quantity> quantity = as_quantity(label)) values.insert(quantity->value);
    rows += count;
  }
  const auto is_grade = [](double value) {
    return value >= 0 && value <= kHighestGrade && value == std::floor(value);
  };
  const int64_t distinct = std::ssize(values);
  if (distinct < kFewestValues || std::ranges::all_of(values, is_grade)) return false;
  return 3 * distinct > 2 * rows || measures.contains(title);
}

/// Whether the labels are the letters of an alphabet, in which "a" is not "A".
bool are_cased_letters(const LabelCounts& labels) {
  constexpr int64_t kFewestPairs = 3;
  const auto pairs = std::ranges::count_if(labels, [&](const auto& entry) {
    const std::string lower = case_folded(entry.first);
    constexpr size_t kLetterBytes = 2;  // In the Greek and Cyrillic alphabets.
    const bool is_letter =
        lower.size() == 1 || (lower.size() == kLetterBytes && words_of(lower).empty());
    return is_letter && lower != entry.first && labels.contains(lower);
  });
  return pairs >= kFewestPairs;
}

/// Among such codes as "EU" and "AF", or such syllables as "ka" and "ma", "NA" is one of them.
bool are_two_letter_codes(const LabelCounts& labels) {
  constexpr int64_t kFewestCodes = 4;
  const auto codes = std::ranges::count_if(labels, [](const auto& entry) {
    return entry.first.size() == 2 && words_of(entry.first) == std::vector{lowercase(entry.first)};
  });
  return codes >= kFewestCodes && 2 * codes > std::ssize(labels);
}

}  // namespace

std::optional<Quantity> as_quantity(const std::string& label) {
  static const std::regex form(
      R"((\$?)([-+]?(?:\d{1,15}(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d{1,2})?) ?([^-\d\s.,_]{1,3})?)");
  constexpr size_t kLongest = 40;
  static const std::regex grouped(R"(\D*\d{1,3}((,\d{3})+\.\d+|(,\d{3}){2,})\D*)");
  if (label.size() > kLongest) return std::nullopt;
  std::string text = label;
  if (text.find(',') != std::string::npos && std::regex_match(text, grouped)) std::erase(text, ',');
  std::smatch parts;
  if (!std::regex_match(text, parts, form)) return std::nullopt;
  std::string digits = parts[2];
  std::ranges::replace(digits, ',', '.');
  return Quantity{std::stod(digits) + 0.0, parts.str(1) + parts.str(3)};  // No -0.
}

bool are_measurements(const LabelCounts& labels, const std::string& title) {
  return (are_mostly_numbers(labels) && has_decimals(labels)) || has_distinct_values(labels, title);
}

void refuse_captions(const LabelCounts& labels, const std::string& title) {
  static const std::set<std::string> texts{"caption",  "comment", "description",  "prompt",
                                           "sentence", "text",    "transcription"};
  const auto unique = std::ranges::count(labels, 1, &LabelCounts::value_type::second);
  if (texts.contains(title) && 2 * unique > std::ssize(labels))
    fail("its column '{}' holds texts that do not recur: if they are classes, title it 'label'",
         title);
}

bool is_missing_value(const std::string& label, const LabelCounts& labels) {
  static const std::set<std::string> markers{"",     "#N/A", "#NA", "#REF!", "#VALUE!",
                                             "<NA>", "N/A",  "NAN", "NULL",  "NaN",
                                             "\\N",  "n/a",  "nan", "null"};
  static const std::set<std::string> among_numbers{"-", ".", "None", "missing"};
  if (among_numbers.contains(label)) return are_mostly_numbers(labels);
  if (label == "?") return !labels.contains("!");  // Punctuation may be what is classified.
  if (label == "NA" || label == "na") return !are_two_letter_codes(labels);
  return markers.contains(label);
}

std::map<std::string, std::string> name_classes(const LabelCounts& labels) {
  const bool are_numbers = are_mostly_numbers(labels);
  const bool keeps_case = are_cased_letters(labels);
  const auto meaning_of = [&](const std::string& label) {
    const std::optional<double> number = are_numbers ? as_number(label) : std::nullopt;
    if (number) return fmt::to_string(*number);
    return keeps_case ? label : case_folded(label);
  };
  std::map<std::string, std::string> commonest;
  for (const auto& [label, count] : labels) {
    std::string& spelling = commonest.try_emplace(meaning_of(label), label).first->second;
    if (count > labels.at(spelling)) spelling = label;
  }
  const bool are_spelt_alike = commonest.size() == labels.size();
  std::map<std::string, std::string> classes;
  for (const auto& [label, count] : labels) {
    const std::string meaning = meaning_of(label);
    classes[label] =
        !are_spelt_alike && are_numbers && as_number(label) ? meaning : commonest[meaning];
  }
  return classes;
}

}  // namespace fovea
