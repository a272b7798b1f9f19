#include <set>

#include "data/sets/listing.h"
#include "data/support/text.h"
#include "experiments/cli/commands.h"
#include "experiments/cli/output_guard.h"
#include "experiments/report/result_file.h"
#include "experiments/report/run_report.h"

namespace fovea::cli {
namespace {

struct RunsOptions {
  std::vector<Path> folders;
  Path out;
};

void add_runs_options(CLI::App& app, RunsOptions& options) {
  app.add_option("folders", options.folders, "Runs' folders, or folders that hold them")
      ->required()
      ->default_str("");
  app.add_option("--out", options.out, "An .html file for the table and the chart [runs.html]")
      ->default_str("");
}

bool holds_run(const Path& folder) {
  return exists(folder / kMetricsFileName) || exists(folder / kCheckpointFileName);
}

std::vector<RunSummary> read_runs(const std::vector<Path>& folders) {
  std::vector<RunSummary> runs;
  for (const Path& folder : folders) {
    // A shell's runs/* names other things too.
    if (is_regular_file(folder) && folders.size() > 1) continue;
    std::set<Path> inside;
    std::error_code absent;
    for (const Path& entry : std::filesystem::directory_iterator(folder, absent)) {
      if (!holds_run(folder) && is_directory(entry) && holds_run(entry)) inside.insert(entry);
    }
    for (const Path& run : inside.empty() ? std::set{folder} : inside)
      runs.push_back(read_run(run));
  }
  if (runs.empty()) fail("none of these is a run's folder");
  return runs;
}

std::string setting_of(const RunSummary& run, const std::string& name) {
  return run.settings.contains(name) ? readable_setting(run.settings.at(name)) : "-";
}

/// The model, and the options in which the runs differ.
std::vector<std::string> telling_settings(const std::vector<RunSummary>& runs) {
  std::set<std::string> names;
  for (const RunSummary& run : runs) {
    for (const auto& [name, value] : run.settings) {
      if (name.starts_with("--") && name != "--model") names.insert(name);
    }
  }
  std::vector<std::string> telling{"--model"};
  std::ranges::copy_if(names, std::back_inserter(telling), [&](const std::string& name) {
    return std::ranges::any_of(runs, [&](const RunSummary& run) {
      return setting_of(run, name) != setting_of(runs.front(), name);
    });
  });
  return telling;
}

Table runs_table(const std::vector<RunSummary>& runs) {
  Table table{"runs",
              "Runs",
              {{"run", "Run"},
               {"metric", "Metric"},
               number_column("score", "Score"),
               {"interval", "95% interval"},
               {"split", "Judged on"}}};
  const std::vector<std::string> settings = telling_settings(runs);
  for (const std::string& name : settings) table.columns.push_back({name, name.substr(2)});
  std::set<std::string> data_sets;
  for (const RunSummary& run : runs) {
    std::vector<Cell>& row = table.rows.emplace_back(5);
    row[0] = run.folder.string() + (run.is_finished ? "" : " (unfinished)");
    if (run.headline) {
      row[1] = run.headline->name;
      row[2] = run.headline->text();
      if (run.interval)
        row[3] = run.headline->text_of(run.interval->first) + " to " +
                 run.headline->text_of(run.interval->second);
      row[4] =
          run.images ? fmt::format("{} ({})", run.split, *run.images) : run.split + " (best round)";
    }
    for (const std::string& name : settings) row.emplace_back(setting_of(run, name));
    if (!run.settings.empty())
      data_sets.insert(setting_of(run, "the training images") +
                       setting_of(run, "the validation images"));
  }
  if (data_sets.size() > 1)
    table.note = "These runs differ in their training or validation images.";
  return table;
}

/// Of the validation score if all have the same one, and otherwise of the training loss.
LineChart runs_chart(const std::vector<RunSummary>& runs) {
  std::string column = headline_column(runs.front().curves);
  const auto differs = [&](const RunSummary& run) { return headline_column(run.curves) != column; };
  if (column.empty() || std::ranges::any_of(runs, differs)) column = "loss";
  const bool have_epochs =
      std::ranges::all_of(runs, [](const RunSummary& run) { return run.curves.contains("epoch"); });
  LineChart chart{column == "loss" ? "Training loss" : "Validation score",
                  have_epochs ? "epoch" : "step",
                  title_of_column(column),
                  {}};
  for (const RunSummary& run : runs) {
    chart.lines.push_back(line_of(run.curves, printable(full_path(run.folder).filename().native()),
                                  have_epochs ? "epoch" : "steps", column));
  }
  return chart;
}

int run_runs(const Session& session, const RunsOptions& options) {
  const Path out = options.out.empty() ? "runs.html" : options.out;
  if (lowercase(out.extension()) != ".html")
    fail("the file's name must end in .html, not {}", out.string());
  const std::vector<RunSummary> runs = read_runs(options.folders);
  std::vector<Path> inputs(runs.size());
  std::ranges::transform(runs, inputs.begin(), &RunSummary::folder);
  const OutputGuard guard(session, inputs);
  if (!options.out.empty()) guard.check(out, NamedBy::User);
  const bool has_page = !options.out.empty() || guard.allows_extra(out);

  const Table table = runs_table(runs);
  Page page("Runs side by side");
  page.table(table);
  page.charts({runs_chart(runs)});
  create_directories(absolute(out).parent_path());
  if (has_page) page.save(out, /*is_finished=*/true);
  Json list = Json::array();
  for (const RunSummary& run : runs) {
    list.push_back(
        {{"run", run.folder}, {"finished", run.is_finished}, {"settings", run.settings}});
    if (run.headline)
      list.back().update(
          {{"split", run.split}, {"metric", run.headline->key}, {"score", run.headline->value}});
    if (run.interval) list.back()["interval"] = *run.interval;
  }
  report(session, {{"runs", list}, {"report", has_page ? Json(out) : Json()}},
         to_text(table) + (has_page ? "The chart is in " + printable(out.native()) : ""));
  return 0;
}

}  // namespace

Command runs_command() {
  return {"runs", "Set training runs side by side, in a table and a chart",
          "runs/first runs/second --out compared.html", add_runs_options, run_runs};
}

}  // namespace fovea::cli
