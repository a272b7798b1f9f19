// A report as one HTML file, with its charts and pictures inside it, and no script.
#pragma once

#include "data/image.h"
#include "experiments/report/line_chart.h"
#include "experiments/report/table.h"

namespace fovea {

constexpr const char* kReportFileName = "report.html";

struct Picture {
  Image image;
  std::vector<std::string> caption;  ///< Its lines.
  std::string file = {};             ///< A last line, in smaller print.
};

/// Every string is taken as text, never as markup.
class Page {
 public:
  explicit Page(std::string title) : title_(std::move(title)) {}

  void heading(const std::string& text);
  void paragraph(const std::string& text);
  void table(const Table& table);
  /// A table whose last column is source code. Each row is shaded by a share, from 0 to 1.
  void listing(const Table& table, const std::vector<double>& shades);
  /// Fovea's own SVG, which alone is taken as markup.
  void drawing(const std::string& svg);
  /// Counts by row and column, shaded by each one's share of its row.
  void matrix(const std::vector<std::string>& names,
              const std::vector<std::vector<int64_t>>& counts);
  /// Side by side, as far as the window allows. Empty charts are left out.
  void charts(const std::vector<LineChart>& charts);
  /// As many in a row as fit.
  void gallery(const std::vector<Picture>& pictures);
  /// One row, unsmoothed, for comparing their pixels.
  void comparison(const std::vector<Picture>& pictures);
  /// To another report, by a path from this one's folder. Its names must need no escaping in a URL.
  void link(const std::string& text, const Path& path);

  /// An unfinished page has the browser load it again every half minute.
  void save(const Path& file, bool is_finished) const;

 private:
  void add_table(const Table& table, const std::vector<double>& shades);

  std::string title_;
  std::string body_;
};

}  // namespace fovea
