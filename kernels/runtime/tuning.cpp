#include "kernels/runtime/tuning.h"

#include <fmt/ranges.h>

#include <array>
#include <map>
#include <sstream>

#include "kernels/cpu/targets.h"
#include "kernels/runtime/card.h"
#include "kernels/runtime/selection.h"
#include "tensor/error.h"

namespace fovea::kernels {
namespace {

/// From machine, op and key to the variant.
using Table = std::map<std::array<std::string, 3>, std::string>;

/// A GPU's description goes on to its memory and driver, which do not change the choices.
std::string machine_name(Device device) {
  const std::string description = device_status(device).description;
  if (device == Device::Cpu) return description + " " + current_vector_target();
  return description.substr(0, description.find(" (sm_")) + " " + card_of(device).name();
}

Table read_table(const Path& file) {
  Table table;
  std::istringstream lines(read_file(file));
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    number += 1;
    std::erase(line, '\r');
    if (line.empty() || line.starts_with('#')) continue;
    std::istringstream cells(line);
    std::array<std::string, 3> call;
    for (std::string& cell : call) std::getline(cells, cell, '\t');
    if (!(cells >> table[call])) {
      fail("{}, line {}: it is not a machine, an op, a shape and a variant, with tabs between",
           file.string(), number);
    }
  }
  return table;
}

}  // namespace

Path usual_tuning_file() { return cache_folder() / "tuning.tsv"; }

int load_tuning(const Path& file, Device device) {
  skip_usual_tuning(device);
  const std::string machine = machine_name(device);
  int rows = 0;
  for (const auto& [call, variant] : read_table(file)) {
    if (call[0] != machine) continue;
    set_tuned_variant(call[1], call[2], device, variant);
    rows += 1;
  }
  return rows;
}

void save_tuning(const Path& file, Device device, const std::vector<TunedChoice>& choices) {
  const FolderLock folder(absolute(file).parent_path());
  folder.lock();
  Table table = exists(file) ? read_table(file) : Table();
  for (const auto& [op, key, variant] : choices) table[{machine_name(device), op, key}] = variant;
  std::string text = "# machine\top\tshape\tvariant\n";
  for (const auto& [call, variant] : table)
    text += fmt::format("{}\t{}\n", fmt::join(call, "\t"), variant);
  write_file(file, {text});
}

}  // namespace fovea::kernels
