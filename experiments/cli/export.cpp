#include "data/text.h"
#include "experiments/cli/any_model.h"
#include "experiments/cli/output.h"
#include "experiments/cli/output_guard.h"
#include "models/onnx.h"

namespace fovea::cli {

int export_model(const Session& session, const ExportOptions& options) {
  if (lowercase(options.out.extension()) != ".onnx")
    fail("the file's name must end in .onnx, not {}", options.out.string());
  OutputGuard(session, {options.model}).check(options.out, NamedBy::User);
  AnyModel model = load_any_model(options.model, options.architecture);
  create_directories(absolute(options.out).parent_path());
  std::visit([&](auto& either) { export_onnx(options.out, either); }, model);
  const uintmax_t bytes = file_size(options.out);
  report(session, {{"output", options.out}, {"bytes", bytes}},
         fmt::format("Wrote {} ({:.1f} MB)", printable(options.out.native()),
                     static_cast<double>(bytes) / 1e6));
  return 0;
}

}  // namespace fovea::cli
