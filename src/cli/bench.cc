#include <algorithm>
#include <fstream>
#include <string>
#include <utility>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/files.h"
#include "cli/stopwatch.h"
#include "cli/workload.h"

namespace ferrule::cli {
namespace {

constexpr double kWarmUpShare = 0.1;
constexpr size_t kMaxRuns = 10'000'000;
constexpr int64_t kProfileRuns = 3;  // Enough for the shares of time.

/// Unlike getrusage's figure, this one is not inherited from the parent process. 0 without /proc.
double peak_resident_mb() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  double kilobytes = 0;
  status >> kilobytes;
  return kilobytes / 1024;
}

/// Lowers the peak to what is resident now.
void reset_peak_resident() { std::ofstream("/proc/self/clear_refs") << '5'; }

}  // namespace

ExitCode bench(const Arguments& arguments) {
  // Decoded first, so that its memory does not count as the model's.
  std::optional<Image> image;
  if (!arguments.images.empty()) image = read_image(arguments.images.front());
  reset_peak_resident();
  const double baseline_mb = peak_resident_mb();

  Workload workload(arguments, Workload::Missing::kRandom);
  if (image) workload.show(*image);
  BenchReport report{workload.conditions(), workload.load_ms()};

  const double budget_ms = 1000 * arguments.seconds.value_or(kBenchSeconds);
  const Stopwatch warm_up;
  report.first_run_ms = workload.timed_run();
  while (warm_up.ms() < kWarmUpShare * budget_ms) workload.run();
  // Warm runs allocate nothing, while the samples below can outweigh a small model.
  report.peak_memory_mb = peak_resident_mb() - baseline_mb;
  workload.note_slow_layers();

  std::vector<double> samples;
  const Stopwatch measuring;
  do {
    samples.push_back(workload.timed_run());
  } while (measuring.ms() < budget_ms && samples.size() < kMaxRuns);
  report.latency = summarize_latency(std::move(samples));
  report.placement = workload.profile(std::min(report.latency.runs, kProfileRuns));
  print_report(arguments, report);
  return ExitCode::kSuccess;
}

}  // namespace ferrule::cli
