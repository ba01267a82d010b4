#include "runtime/peak_rates.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <vector>

namespace ferrule {
namespace {

/// The sum of each thread's best rate over a few bouts. Those that are interrupted, or that come
/// before a core has woken its vector units, do not count.
double peak_rate(const Backend& backend, Arithmetic arithmetic, ThreadPool& pool, double ms) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> best(pool.threads());
  ThreadPool::Burst burst(pool);
  const auto deadline = Clock::now() + std::chrono::duration<double, std::milli>(ms);
  burst.for_each(pool.threads(), [&](int64_t task, int /*thread*/) {
    Clock::time_point end = Clock::now();
    do {
      const Clock::time_point start = end;
      const auto macs = static_cast<double>(backend.exercise_multiplier(arithmetic));
      if (macs == 0) return;
      end = Clock::now();
      const std::chrono::duration<double, std::nano> taken = end - start;
      best[task] = std::max(best[task], macs / std::max(taken.count(), 1.0));
    } while (end < deadline);
  });
  return std::reduce(best.begin(), best.end());
}

}  // namespace

PeakRates measure_peak_rates(const Backend& backend, ThreadPool& pool, double budget_ms) {
  const double ms = std::min(budget_ms, 4.0) / 2;
  return {peak_rate(backend, Arithmetic::kFloat, pool, ms),
          peak_rate(backend, Arithmetic::kByte, pool, ms)};
}

}  // namespace ferrule
