// Tells lists of labels, such as "spots mould", from names of several words, such as "sea lion".
#include <algorithm>
#include <boost/algorithm/string/finder.hpp>
#include <boost/algorithm/string/iter_find.hpp>
#include <iterator>
#include <regex>
#include <set>
#include <sstream>

#include "data/sets/class_names.h"
#include "data/support/text.h"
#include "data/tables/label_values.h"

namespace fovea {
namespace {

using Parts = std::vector<std::string>;

bool is_integer(const std::string& text) {
  return text.find_first_not_of("0123456789") == std::string::npos;
}

/// As Python, JSON or a database writes a list.
bool is_bracketed_list(const std::string& label) {
  return label == "[]" || (is_in_brackets(label) && (label.find(',') < label.size() - 2 ||
                                                     label.find("' '") != std::string::npos));
}

/// The labels, cut at one separator.
class CutLabels {
 public:
  CutLabels(const LabelCounts& labels, const std::string& separator) : separator_(separator) {
    for (const auto& [label, count] : labels) {
      Parts parts;
      const std::string folded = case_folded(label);
      boost::iter_split(parts, folded, boost::first_finder(separator));
      std::ranges::transform(parts, parts.begin(), trimmed);
      std::erase(parts, "");
      orders_[sorted(parts)].insert(parts);
      for (size_t place = 0; place < parts.size(); ++place) places_[parts[place]].insert(place);
      if (std::set(parts.begin(), parts.end()).size() > 1) compounds_[label] = parts;
      are_integers_ = are_integers_ && std::ranges::all_of(parts, is_integer);
    }
  }

  /// A label that is a list, or an empty string.
  std::string find_list(bool is_titled_as_lists) const {
    Parts lists;
    Parts extensions;
    for (const auto& [label, parts] : compounds_) {
      const bool is_surely_separator = is_titled_as_lists || is_never_in_names(label);
      if (is_combination(parts) || (is_surely_separator && shares_a_part(parts)))
        lists.push_back(label);
      if (extends_a_compound(parts)) extensions.push_back(label);
    }
    // Among many names of several words, "baseball bat" beside "baseball" and "bat" is chance.
    constexpr size_t kMostNamesForAList = 5;
    if (!lists.empty() && kMostNamesForAList * lists.size() >= compounds_.size())
      return lists.front();
    constexpr size_t kFewestExtensions = 3;
    if (extensions.size() >= kFewestExtensions && 3 * extensions.size() >= orders_.size())
      return extensions.front();
    // "1,5" may be a decimal, and "1/2" a fraction.
    const bool are_indices = are_integers_ && separator_.find_first_of(",/") == std::string::npos;
    return are_indices && !compounds_.empty() ? compounds_.begin()->first : "";
  }

 private:
  static Parts sorted(Parts parts) {
    std::ranges::sort(parts);
    return parts;
  }

  bool is_label(const std::string& part) const { return orders_.contains({part}); }

  bool is_never_in_names(const std::string& label) const {
    return separator_ == "|" || separator_ == ";" || separator_ == "\n" ||
           (separator_ == "," && label.find(", ") == std::string::npos && !are_integers_);
  }

  /// Each part is a label by itself, or the same parts come in another order too.
  bool is_combination(const Parts& parts) const {
    return std::ranges::all_of(parts, [&](const std::string& part) { return is_label(part); }) ||
           orders_.at(sorted(parts)).size() > 1;
  }

  /// The ranks of "animal|bird|owl" keep their places, and the members of lists do not.
  bool shares_a_part(const Parts& parts) const {
    return std::ranges::any_of(parts, [&](const std::string& part) {
      return is_label(part) || places_.at(part).size() > 1;
    });
  }

  /// As "clear forest road" extends "clear forest", where no part need ever stand alone.
  bool extends_a_compound(const Parts& parts) const {
    return parts.size() > 2 && std::ranges::any_of(parts, [&](const std::string& part) {
             Parts rest = sorted(parts);
             std::erase(rest, part);
             return orders_.contains(rest) && places_.at(part).size() > 1;
           });
  }

  std::string separator_;
  std::map<std::string, Parts> compounds_;
  std::map<Parts, std::set<Parts>> orders_;  // The orders in which each set of parts occurs.
  std::map<std::string, std::set<size_t>> places_;
  bool are_integers_ = true;
};

/// Empty if the labels look like no lists.
std::string evident_separator(const LabelCounts& labels, bool is_titled_as_lists) {
  for (const char* separator : {"|", ";", ",", "\n", "\t", "/", "+", "&", " and ", " "}) {
    if (!CutLabels(labels, separator).find_list(is_titled_as_lists).empty()) return separator;
  }
  return "";
}

}  // namespace

bool is_in_brackets(const std::string& label) {
  const std::string ends{label.front(), label.back()};
  return ends == "[]" || ends == "{}" || ends == "()";
}

bool are_label_lists(const LabelCounts& labels, const std::string& title) {
  for (const auto& [label, count] : labels) {
    if (is_bracketed_list(label)) return true;
  }
  return !evident_separator(labels, title == "tags" || title == "genres" || title == "attributes")
              .empty();
}

std::string likeliest_separator(const LabelCounts& labels) {
  const auto occurs = [&](char mark) {
    return std::ranges::any_of(
        labels, [&](const auto& entry) { return entry.first.find(mark) != std::string::npos; });
  };
  for (const char mark : {kPartSeparator, '|', ';', '\n', '\t'}) {
    if (occurs(mark)) return {mark};
  }
  std::string evident = evident_separator(labels, /*is_titled_as_lists=*/true);
  if (!evident.empty()) return evident;
  for (const char mark : {',', '+', '&'}) {
    if (occurs(mark)) return {mark};
  }
  return " ";
}

std::vector<std::string> cut_list(const std::string& label, const std::string& separator) {
  static const std::regex member(R"re('([^']*)'|"([^"]*)"|([^,\s][^,]*))re");
  constexpr size_t kLongestInBrackets = 10'000;  // std::regex recurses once for each letter.
  Parts parts;
  if (label == "set()") return parts;  // As Python prints an empty set.
  if (is_in_brackets(label) &&
      label.find_first_not_of("0123456789.-+e \n", 1) == label.size() - 1) {
    std::istringstream numbers(label.substr(1, label.size() - 2));  // NumPy writes no commas.
    parts.assign(std::istream_iterator<std::string>(numbers), {});
  } else if (is_in_brackets(label) && separator.front() != kPartSeparator &&
             label.size() < kLongestInBrackets) {
    for (std::sregex_iterator next(label.begin() + 1, label.end() - 1, member), end; next != end;
         ++next)
      parts.push_back(next->str(1) + next->str(2) + next->str(3));
  } else {
    boost::iter_split(parts, label, boost::first_finder(separator));
  }
  std::ranges::transform(parts, parts.begin(), trimmed);
  return parts;
}

}  // namespace fovea
