#include "report/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ferrule {
namespace {

/// Counts a layer's products among the work that was done in `ms`.
void add_work(Rate& rate, const LayerPlacement& row, double ms, const PeakRates& peak) {
  const double gmacs_per_s = share_of(row.layer.macs, ms * 1e6);
  rate.gmacs_per_s += gmacs_per_s;
  rate.share_of_peak +=
      share_of(gmacs_per_s, row.arithmetic == Arithmetic::kFloat ? peak.floats : peak.bytes);
}

}  // namespace

Latency summarize_latency(std::vector<double> ms) {
  std::ranges::sort(ms);
  const auto quantile = [&](double fraction) {
    const double rank = fraction * (ms.size() - 1);
    return std::lerp(ms[std::floor(rank)], ms[std::ceil(rank)], rank - std::floor(rank));
  };
  return {std::ssize(ms), ms.front(), quantile(0.5), quantile(0.9), quantile(0.99)};
}

ValueSummary summarize_values(const Tensor& tensor) {
  std::vector<double> values = tensor.reals();
  const int64_t non_finite = std::erase_if(values, [](double v) { return !std::isfinite(v); });
  if (values.empty()) return {.non_finite = non_finite};
  const auto [min, max] = std::ranges::minmax(values);
  return {min, max, std::reduce(values.begin(), values.end()) / values.size(), non_finite};
}

DeviceShare share_on(Device device, const Placement& placement) {
  DeviceShare here;
  DeviceShare all;
  const auto add = [](DeviceShare& sum, const LayerPlacement& row) {
    sum = {sum.layers + 1, sum.macs + row.layer.macs, sum.time + row.ms};
  };
  for (const LayerPlacement& row : placement.layers) {
    add(all, row);
    if (row.device == device) add(here, row);
  }
  return {here.layers, share_of(here.macs, all.macs), share_of(here.time, all.time)};
}

std::vector<Rate> layer_rates(const Placement& placement) {
  const std::vector<LayerPlacement>& rows = placement.layers;
  std::vector<Rate> rates(rows.size());
  for (const LayerPlacement& row : rows) {
    if (!row.multiplied_in) continue;
    add_work(rates[*row.multiplied_in], row, rows[*row.multiplied_in].ms, placement.peak);
  }
  return rates;
}

Rate overall_rate(const Placement& placement) {
  Rate rate;
  for (const LayerPlacement& row : placement.layers) {
    if (row.multiplied_in) add_work(rate, row, placement.total_ms, placement.peak);
  }
  return rate;
}

}  // namespace ferrule
