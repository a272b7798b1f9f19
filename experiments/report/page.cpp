#include "experiments/report/page.h"

#include <fmt/format.h>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <numeric>

#include "data/images/codecs/codecs.h"
#include "data/support/text.h"

namespace fovea {
namespace {

constexpr const char* kHead =
    "<!doctype html>\n<html lang='en'>\n<meta charset='utf-8'>\n"
    "<meta name='viewport' content='width=device-width, initial-scale=1'>\n";

constexpr const char* kStyle =
#include <page_css.inc>
    ;

std::string base64(const std::string& bytes) {
  using namespace boost::archive::iterators;
  using Letters = base64_from_binary<transform_width<std::string::const_iterator, 6, 8>>;
  return std::string(Letters(bytes.begin()), Letters(bytes.end()))
      .append((3 - bytes.size() % 3) % 3, '=');
}

std::string element(std::string_view tag, const std::string& text,
                    std::string_view attributes = "") {
  return fmt::format("<{0}{1}>{2}</{0}>", tag, attributes, markup_text(text));
}

std::string figures(std::string_view kind, const std::vector<Picture>& pictures) {
  std::string html;
  for (const auto& [image, caption, file] : pictures) {
    html += fmt::format("<figure><img alt='' src='data:image/png;base64,{}'><figcaption>",
                        base64(codecs::encode_png(image, "")));
    for (const std::string& line : caption) html += element("div", line);
    if (!file.empty()) html += element("div", file, " class='file'");
    html += "</figcaption></figure>\n";
  }
  return fmt::format("<div class='{}'>\n{}</div>\n", kind, html);
}

std::string_view alignment(const Column& column) {
  return column.style == Column::Style::Text ? "" : " class='number'";
}

}  // namespace

void Page::heading(const std::string& text) { body_ += element("h2", text) + "\n"; }
void Page::paragraph(const std::string& text) { body_ += element("p", text) + "\n"; }

void Page::table(const Table& table) { add_table(table, {}); }

void Page::listing(const Table& table, const std::vector<double>& shades) {
  body_ += "<div class='listing'>\n";
  add_table(table, shades);
  body_ += "</div>\n";
}

void Page::drawing(const std::string& svg) { body_ += "<div class='drawing'>" + svg + "</div>\n"; }

void Page::add_table(const Table& table, const std::vector<double>& shades) {
  heading(table.title);
  body_ += "<div class='scroll'><table>\n<thead><tr>";
  for (const Column& column : table.columns)
    body_ += element("th", column.heading, alignment(column));
  body_ += "</tr></thead>\n";
  for (size_t index = 0; index < table.rows.size(); ++index) {
    const std::vector<Cell>& row = table.rows[index];
    body_ += shades.empty() ? "<tr>"
                            : fmt::format("<tr style='background:rgba(230,159,0,{:.2f})'>",
                                          0.8 * shades[index]);
    for (size_t i = 0; i < row.size(); ++i)
      body_ += element("td", to_text(row[i], table.columns[i]), alignment(table.columns[i]));
    body_ += "</tr>\n";
  }
  body_ += "</table></div>\n";
  if (!table.note.empty()) paragraph(table.note);
}

void Page::matrix(const std::vector<std::string>& names,
                  const std::vector<std::vector<int64_t>>& counts) {
  body_ += "<div class='scroll'><table class='matrix'>\n<thead><tr><td></td>";
  for (const std::string& name : names) body_ += element("th", name);
  body_ += "</tr></thead>\n";
  for (size_t row = 0; row < names.size(); ++row) {
    body_ += "<tr>" + element("th", names[row]);
    const double total = std::max(1.0, std::reduce(counts[row].begin(), counts[row].end(), 0.0));
    for (const int64_t count : counts[row]) {
      // The root lets the rare mistakes show beside the diagonal.
      body_ += fmt::format("<td style='background:rgba(86,180,233,{:.2f})'>{}</td>",
                           std::sqrt(static_cast<double>(count) / total), count);
    }
    body_ += "</tr>\n";
  }
  body_ += "</table></div>\n";
}

void Page::charts(const std::vector<LineChart>& charts) {
  body_ += "<div class='charts'>\n";
  for (const LineChart& chart : charts) {
    if (!chart.is_empty()) body_ += to_svg(chart);
  }
  body_ += "</div>\n";
}

void Page::gallery(const std::vector<Picture>& pictures) { body_ += figures("gallery", pictures); }

void Page::comparison(const std::vector<Picture>& pictures) {
  body_ += figures("comparison", pictures);
}

void Page::link(const std::string& text, const Path& path) {
  body_ +=
      fmt::format("<p><a href='./{}'>{}</a></p>\n", markup_text(path.string()), markup_text(text));
}

void Page::save(const Path& file, bool is_finished) const {
  write_file(file, {kHead, is_finished ? "" : "<meta http-equiv='refresh' content='30'>\n",
                    element("title", title_), "\n<style>\n", kStyle, "</style>\n",
                    element("h1", title_), "\n", body_, "</html>\n"});
}

}  // namespace fovea
