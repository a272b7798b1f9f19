#include "data/tables/label_values.h"

#include <algorithm>
#include <boost/algorithm/string/split.hpp>
#include <cmath>
#include <regex>
#include <set>

#include "data/sets/class_names.h"
#include "data/support/text.h"
#include "tensor/error.h"

namespace fovea {
namespace {

using Values = std::vector<std::vector<float>>;

/// "1,250" is one and a quarter in some countries, and over a thousand in others.
void refuse_unclear_commas(const std::vector<std::string>& cells) {
  static const std::regex thousands(R"(\D*[1-9]\d{0,2},\d{3}\D*)");
  static const std::regex decimals(R"([^,.]*,[^,.]*)");
  const std::string* unclear = nullptr;
  for (const std::string& cell : cells) {
    if (std::regex_match(cell, thousands)) {
      unclear = &cell;
    } else if (std::regex_match(cell, decimals)) {
      return;
    }
  }
  if (unclear != nullptr)
    fail("the comma in '{}' could mark thousands or decimals: save the numbers without it",
         *unclear);
}

/// So is "1.250", where the numbers that have no point are far larger, as "534" is.
void refuse_unclear_points(const std::vector<std::string>& cells,
                           const std::vector<double>& numbers) {
  static const std::regex thousands(R"(\D*[1-9]\d{0,2}\.\d{3}\D*)");
  std::multimap<double, std::string> pointed;
  std::multiset<double> whole;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].find('.') == std::string::npos) {
      whole.insert(numbers[i]);
    } else if (std::regex_match(cells[i], thousands)) {
      pointed.emplace(numbers[i], cells[i]);
    } else {
      return;
    }
  }
  const auto median = [](const auto& sorted) {
    return std::next(sorted.begin(), std::ssize(sorted) / 2);
  };
  if (!pointed.empty() && !whole.empty() && *median(whole) > 10 * std::abs(median(pointed)->first))
    fail("the point in '{}' could mark thousands or decimals: save the numbers without separators",
         median(pointed)->second);
}

void add_numbers(Values& values, const std::vector<std::string>& cells) {
  std::set<std::string> units;
  std::vector<double> numbers;
  double most_rounding = 0;
  for (size_t i = 0; i < cells.size(); ++i) {
    const auto [number, unit] = as_quantity(cells[i]).value_or(Quantity{NAN, ""});
    values[i].push_back(static_cast<float>(number));
    if (!std::isfinite(values[i].back())) fail("the label '{}' is not a number", cells[i]);
    if (!unit.empty()) units.insert(unit);
    numbers.push_back(number);
    most_rounding = std::max(most_rounding, std::abs(number - values[i].back()));
  }
  if (units.size() > 1)
    fail("the labels are in both '{}' and '{}': give them one unit", *units.begin(),
         *units.rbegin());
  refuse_unclear_commas(cells);
  refuse_unclear_points(cells, numbers);
  const auto [low, high] = std::ranges::minmax(numbers);
  if (high > low && most_rounding > (high - low) / 1000)
    fail(
        "numbers from {} to {} differ too little beside their size to be learnt: subtract {} from "
        "each",
        low, high, low);
}

Values read_numbers(const std::vector<std::string>& texts, size_t columns) {
  Values values(texts.size());
  for (size_t column = 0; column < columns; ++column) {
    std::vector<std::string> cells;
    cells.reserve(texts.size());
    for (const std::string& text : texts) {
      const std::vector<std::string> parts = parts_of(text);
      if (parts.size() != columns)
        fail("the tables differ in their columns of numbers: name them with --target");
      cells.push_back(parts[column]);
    }
    add_numbers(values, cells);
  }
  return values;
}

/// Replaces the texts by the labels that they list. Those that differ only in case are one.
Values read_lists(std::vector<std::string>& texts, const std::vector<std::string>& known) {
  LabelCounts labels;
  for (const std::string& text : texts) {
    if (!text.empty() && std::ranges::count(known, text) == 0) labels[text] = 1;
  }
  const std::string separator = likeliest_separator(labels);
  std::vector<std::set<std::string>> lists(texts.size());
  std::map<std::string, std::string> spellings;
  for (size_t i = 0; i < texts.size(); ++i) {
    for (const std::string& label :
         labels.contains(texts[i]) ? cut_list(texts[i], separator) : parts_of(texts[i])) {
      if (label.empty()) continue;
      lists[i].insert(case_folded(label));
      std::string& spelling = spellings[case_folded(label)];
      spelling = std::max(spelling, label);
    }
  }
  if (spellings.empty()) fail("no image has a label");
  Values values(texts.size());
  texts.clear();
  for (const auto& [folded, spelling] : spellings) {
    texts.push_back(spelling);
    for (size_t i = 0; i < lists.size(); ++i)
      values[i].push_back(lists[i].contains(folded) ? 1 : 0);
  }
  return values;
}

}  // namespace

std::vector<std::string> parts_of(const std::string& label) {
  std::vector<std::string> parts;
  boost::split(parts, label, [](char letter) { return letter == kPartSeparator; });
  return parts;
}

Dataset with_values(Dataset data, TaskKind task, const std::vector<std::string>& titles,
                    const std::vector<std::string>& known) {
  if (task == TaskKind::Classification) return data;
  const Values values = task == TaskKind::Regression
                            ? read_numbers(std::exchange(data.classes, titles), titles.size())
                            : read_lists(data.classes, known);
  for (Samples* split : {&data.train, &data.valid, &data.test}) {
    for (Sample& sample : *split) sample.values = values[std::exchange(sample.label, 0)];
  }
  data.classes_are_named = true;
  data.targets.task = task;
  return data;
}

}  // namespace fovea
