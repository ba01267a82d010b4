#include "runtime/peak_rates.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <vector>

namespace ferrule {
namespace {

/// The sum of each thread's best rate over a few bouts. Those that are interrupted, or that come
/// before a core has woken its vector units, do not count.
double peak_rate(const Backend& backend, Arithmetic arithmetic, ThreadPool& pool) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kDuration(2);
  std::vector<double> best(pool.threads());
  ThreadPool::Burst burst(pool);
  const Clock::time_point deadline = Clock::now() + kDuration;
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

PeakRates measure_peak_rates(const Backend& backend, ThreadPool& pool) {
  return {peak_rate(backend, Arithmetic::kFloat, pool),
          peak_rate(backend, Arithmetic::kByte, pool)};
}

}  // namespace ferrule
