#include "kernels/toolkit/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace fovea::toolkit {
namespace {

using kernels::emulator::kCountFields;
using kernels::emulator::LaneAccess;

// Both ends are this file, so the format is just each field in turn. `Stream` writes or reads them.
template <class Stream>
class Fields {
 public:
  explicit Fields(Stream& stream) : stream_(stream) {}

  void operator()(Findings& all) {
    each(all.faults, all.warnings, all.kernels, all.bytes_to_host, all.bytes_copied);
  }

 private:
  static constexpr bool kReads = std::is_same_v<Stream, std::istringstream>;

  void each(auto&... fields) { ((*this)(fields), ...); }
  void word(auto&& value) {
    if constexpr (kReads) {
      stream_ >> value;
    } else {
      stream_ << value << ' ';
    }
  }

  template <class T>
    requires std::is_arithmetic_v<T>
  void operator()(T& number) {
    word(number);
  }
  void operator()(std::string& text) { word(std::quoted(text)); }
  void operator()(Finding& one) { each(one.kind, one.file, one.line, one.message); }
  void operator()(LaneAccess& one) { each(one.lane, one.address, one.size); }
  void operator()(Counts& counts) {
    for (const auto& [key, member] : kCountFields) word(counts.*member);
  }
  void operator()(std::pair<SourceLine, SiteTraffic>& entry) {
    auto& [line, site] = entry;
    each(line.file, line.line, static_cast<Counts&>(site), site.worst_global, site.worst_shared);
  }
  void operator()(KernelRecord& one) {
    std::vector<std::pair<SourceLine, SiteTraffic>> lines(one.lines.begin(), one.lines.end());
    each(one.name, one.launches, one.blocks, one.threads, one.occupancy, one.estimate, one.totals,
         lines);
    one.lines.insert(lines.begin(), lines.end());
  }
  template <class T>
  void operator()(std::vector<T>& list) {
    size_t size = list.size();  // NOLINT(misc-const-correctness): reading changes it.
    word(size);
    for (size_t i = 0; i < size && stream_; ++i) (*this)(kReads ? list.emplace_back() : list[i]);
  }

  Stream& stream_;
};

std::string counted(int64_t count, const char* one, const char* several) {
  return fmt::format("{} {}", count, count == 1 ? one : several);
}

}  // namespace

std::string Findings::verdict() const {
  int64_t launches = 0;
  for (const KernelRecord& kernel : kernels) launches += kernel.launches;
  return fmt::format(
      "{}{} in {}", faults.empty() ? "no fault" : counted(std::ssize(faults), "fault", "faults"),
      warnings.empty() ? "" : " and " + counted(std::ssize(warnings), "warning", "warnings"),
      counted(launches, "launch", "launches"));
}

std::string to_text(const Findings& findings) {
  std::ostringstream text;
  text << std::setprecision(17);
  Findings copy = findings;
  Fields{text}(copy);
  return text.str();
}

std::optional<Findings> parse_findings(const std::string& text) {
  std::istringstream words(text);
  Findings findings;
  Fields{words}(findings);
  return words.good() ? std::optional(findings) : std::nullopt;
}

double cycles_of(const Counts& counts) {
  return static_cast<double>(counts.instructions + 3 * counts.sectors_touched +
                             counts.shared_accesses + counts.bank_conflicts +
                             4 * counts.atomic_conflicts + 4 * counts.mma_instructions +
                             2 * counts.waiting_warps);
}

double estimate_launch(const Counts& counts, int64_t blocks, double occupancy) {
  const double multiprocessors = std::min(4.0, static_cast<double>(blocks));
  return 200 + cycles_of(counts) / multiprocessors * std::max(1.0, 0.25 / occupancy);
}

}  // namespace fovea::toolkit
