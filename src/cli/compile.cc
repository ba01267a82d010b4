#include <array>
#include <filesystem>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/destinations.h"
#include "cli/files.h"
#include "cli/inputs.h"
#include "cli/recipe.h"
#include "cli/stopwatch.h"
#include "engine/bundle.h"

namespace ferrule::cli {

ExitCode compile(const Arguments& arguments) {
  const Stopwatch stopwatch;
  const std::string& path = arguments.output.value();
  Session session =
      blaming(arguments.model, [&] { return Session(open_model(arguments), arguments.session); });
  const Model& model = session.model();
  const Bundle::Metadata recipe = recipe_as_metadata(arguments);
  check_writable(path);
  check_destinations(arguments, std::array{Destination{path, Bundle::is_bundle}},
                     model_files(arguments, model));

  blaming(arguments.model, [&] {
    session.write_bundle(path, input_shapes(model, given_shapes(model, arguments.shapes)), recipe);
  });
  print_report(arguments, CompileReport{conditions_of(session, arguments.model), path,
                                        static_cast<int64_t>(std::filesystem::file_size(path)),
                                        arguments.session.tuning, stopwatch.ms() / 1000});
  return ExitCode::kSuccess;
}

}  // namespace ferrule::cli
