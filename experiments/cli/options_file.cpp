#include "experiments/cli/options_file.h"

#include <set>
#include <sstream>

#include "tensor/error.h"
#include "tensor/support/files.h"

namespace fovea::cli {
namespace {

/// Removes the option from the words.
std::string take_file_name(std::vector<std::string>& words) {
  const auto found = std::ranges::find_if(
      words, [](const std::string& word) { return word.substr(0, word.find('=')) == "--options"; });
  if (found == words.end()) return "";
  const bool is_joined = *found != "--options";
  if (!is_joined && found + 1 == words.end()) throw CLI::ValidationError("--options needs a file");
  std::string name = is_joined ? found->substr(found->find('=') + 1) : found[1];
  words.erase(found, found + (is_joined ? 1 : 2));
  return name;
}

std::vector<CLI::ConfigItem> read_items(const std::string& file) {
  const std::string text = read_file(file);
  if (text.find('\0') != std::string::npos) fail("cannot read {}: save it in UTF-8", file);
  std::istringstream lines(text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  return CLI::ConfigTOML().from_config(lines);
}

}  // namespace

std::vector<std::string> with_options_from_file(const CLI::App& command,
                                                std::vector<std::string> words) {
  const std::string file = take_file_name(words);
  if (file.empty()) return words;
  if (!take_file_name(words).empty()) throw CLI::ValidationError("--options takes only one file");
  std::set<const CLI::Option*> settled;
  for (const std::string& word : words) {
    const CLI::Option* typed = word.starts_with("--")
                                   ? command.get_option_no_throw(word.substr(0, word.find('=')))
                                   : nullptr;
    if (typed == nullptr) continue;
    settled.insert(typed);
    for (const CLI::Option* excluded : typed->get_excludes()) settled.insert(excluded);
  }
  for (const CLI::ConfigItem& item : read_items(file)) {
    std::string name =
        "--" + item.name.substr(std::min(item.name.size(), item.name.find_first_not_of('-')));
    std::ranges::replace(name, '_', '-');
    const CLI::Option* option = command.get_option_no_throw(name);
    if (option == nullptr || name == "--options" || !item.parents.empty())
      throw CLI::ValidationError(
          fmt::format("{}: {} has no option '{}', and each line must be as in epochs = 10", file,
                      command.get_name(), item.fullname()));
    if (settled.contains(option)) continue;
    for (const std::string& value : item.inputs) words.push_back(fmt::format("{}={}", name, value));
  }
  return words;
}

}  // namespace fovea::cli
