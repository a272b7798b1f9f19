#include "experiments/cli/output.h"
#include "experiments/stop_signals.h"

namespace fovea::cli {
namespace {

Json to_json(const Cell& cell) {
  return std::visit(
      []<class Value>(const Value& value) {
        if constexpr (std::is_same_v<Value, std::monostate>) {
          return Json();
        } else {
          return Json(value);
        }
      },
      cell);
}

Json to_json(const Table& table) {
  Json rows = Json::array();
  for (const std::vector<Cell>& cells : table.rows) {
    Json& row = rows.emplace_back();
    for (size_t i = 0; i < cells.size(); ++i) row[table.columns[i].key] = to_json(cells[i]);
  }
  return rows;
}

std::vector<Table> run_study(const StudyOptions& study, const ExperimentOptions& options) {
  try {
    if (options.name == "cifar10") return cifar10_study(study, options.cifar10);
    if (options.name == "dog-app") return dog_app_study(study, options.dog_app);
    return sr_classify_study(study, options.sr_classify);
  } catch (const Stopped& stopped) {
    throw Stopped("Stopped. To go on, run the same command again", stopped.signal);
  }
}

}  // namespace

int experiment(const Session& session, const ExperimentOptions& options) {
  StudyOptions study = options.study;
  study.device = session.device;
  study.arithmetic = session.arithmetic;
  study.say = [&](const std::string& text) { say(session, text); };
  const Path page = study.out / kReportFileName;
  Json object{{"experiment", options.name}, {"report", page}};
  std::string text;
  for (const Table& table : run_study(study, options)) {
    object[table.key] = to_json(table);
    text += "\n" + to_text(table);
  }
  report(session, object, text + "\nThe report is " + printable(page.native()));
  return 0;
}

}  // namespace fovea::cli
