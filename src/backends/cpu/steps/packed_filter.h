#pragma once

#include <vector>

#include "backends/cpu/steps/weights.h"

namespace ferrule::cpu {

/// Whether every weight, less its zero point, is within the 255 that GemmWeights takes.
bool is_one_digit(const Tensor& filter);

/// A filter is the sum of its digits times their factors. Floats and bytes have one digit.
struct PackedFilter {
  PackedFilter() = default;
  PackedFilter(const Tensor& filter, int64_t groups, int64_t panel_width, WordOrder order,
               WeightLimit limit);

  void members(Archive& archive) { archive(digits, factors); }
  bool fits(const TensorType& filter, int64_t groups, int64_t panel_width, WordOrder order,
            WeightLimit limit) const;

  std::vector<GemmWeights> digits;
  std::vector<double> factors;
};

}  // namespace ferrule::cpu
