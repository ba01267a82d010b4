#pragma once

#include "runtime/backend.h"
#include "runtime/placement.h"
#include "runtime/thread_pool.h"

namespace ferrule {

/// Times the backend's multiplier on all the pool's threads at once, for about 4 ms.
PeakRates measure_peak_rates(const Backend& backend, ThreadPool& pool);

}  // namespace ferrule
