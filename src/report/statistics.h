#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "graph/tensor.h"
#include "runtime/placement.h"

namespace ferrule {

/// `part` over `whole`, or 0 of nothing.
inline double share_of(double part, double whole) { return whole > 0 ? part / whole : 0; }

/// In milliseconds.
struct Latency {
  int64_t runs = 0;
  double min = 0;
  double median = 0;
  double p90 = 0;
  double p99 = 0;
};

/// Percentiles, interpolated between the nearest two samples. There must be at least one.
Latency summarize_latency(std::vector<double> ms);

/// Of the finite numbers that a tensor stands for; NaN if it has none.
struct ValueSummary {
  double min = std::numeric_limits<double>::quiet_NaN();
  double max = min;
  double mean = min;
  int64_t non_finite = 0;
};

ValueSummary summarize_values(const Tensor& tensor);

struct DeviceShare {
  int64_t layers = 0;
  double macs = 0;  ///< A fraction of the model's.
  double time = 0;  ///< Likewise; 0 unless the placement was profiled.
};

DeviceShare share_on(Device device, const Placement& placement);

/// How fast the file's multiply-accumulates were done. An algorithm that does fewer than the file
/// has, such as Winograd's, can pass the peak.
struct Rate {
  double gmacs_per_s = 0;
  double share_of_peak = 0;
};

/// For each layer, the rate of the kernel whose time it bears, counting all the layers that the
/// kernel works for. Zeros for a layer with no time.
std::vector<Rate> layer_rates(const Placement& placement);

/// Of the whole model, over all its time.
Rate overall_rate(const Placement& placement);

}  // namespace ferrule
