#pragma once

#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "backends/cpu/steps/weights.h"

namespace ferrule::cpu {

/// Whether every weight, less its zero point, is within the 255 that GemmWeights takes.
bool is_one_digit(const Tensor& filter);

/// A filter is the sum of its digits times their factors. Floats and bytes have one digit.
struct PackedFilter {
  std::vector<GemmWeights> digits;
  std::vector<double> factors;
};

/// Packs each filter of a graph once, however many nodes use it.
class FilterCache {
 public:
  explicit FilterCache(WeightLimit limit) : limit_(limit) {}

  /// `filter` must outlive the cache.
  std::shared_ptr<const PackedFilter> pack(const Tensor& filter, int64_t groups,
                                           int64_t panel_width);

 private:
  WeightLimit limit_;
  std::multimap<std::tuple<const std::byte*, int64_t, int64_t>,
                std::pair<TensorType, std::shared_ptr<const PackedFilter>>>
      entries_;
};

}  // namespace ferrule::cpu
