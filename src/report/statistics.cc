#include "report/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ferrule {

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

std::vector<double> gmacs_per_second(const Placement& placement) {
  const std::vector<LayerPlacement>& rows = placement.layers;
  std::vector<double> rates(rows.size());
  for (LayerId id = 0; id < std::ssize(rows); ++id) {
    const LayerId owner = rows[id].fused_into.value_or(id);
    rates[owner] += share_of(rows[id].layer.macs, rows[owner].ms * 1e6);
  }
  return rates;
}

}  // namespace ferrule
