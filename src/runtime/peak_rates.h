#pragma once

#include "runtime/backend.h"
#include "runtime/placement.h"
#include "runtime/thread_pool.h"

namespace ferrule {

/// Times the backend's multiplier on all the pool's threads at once, for about `budget_ms`. More
/// than 4 ms gains nothing, and is not spent.
PeakRates measure_peak_rates(const Backend& backend, ThreadPool& pool, double budget_ms);

}  // namespace ferrule
