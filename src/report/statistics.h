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

/// For each layer, the billions of multiply-accumulates a second of the kernel that bears its time,
/// counting the layers fused into it. 0 for a layer with no time.
std::vector<double> gmacs_per_second(const Placement& placement);

}  // namespace ferrule
