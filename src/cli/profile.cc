#include <algorithm>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/files.h"
#include "cli/workload.h"

namespace ferrule::cli {

ExitCode profile(const Arguments& arguments) {
  constexpr double kMaxProfiledRuns = 1000;

  Workload workload(arguments, Workload::Missing::kRandom);
  if (!arguments.images.empty()) workload.show(read_image(arguments.images.front()));
  const double budget_ms = 1000 * arguments.seconds.value_or(kProfileSeconds);
  double run_ms = workload.timed_run();
  if (run_ms < budget_ms) run_ms = workload.timed_run();  // The first was cold.
  const int runs = static_cast<int>(std::clamp(budget_ms / run_ms, 1.0, kMaxProfiledRuns));
  print_report(arguments, ProfileReport{workload.conditions(), runs, workload.profile(runs)});
  return ExitCode::kSuccess;
}

}  // namespace ferrule::cli
