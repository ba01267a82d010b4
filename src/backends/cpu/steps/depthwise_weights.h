#pragma once

#include <vector>

#include "backends/cpu/kernels.h"
#include "base/archive.h"
#include "graph/tensor.h"

namespace ferrule::cpu {

/// A filter [C, KH, KW, 1]: its floats as they are, or its bytes as the TapGroups of each plane.
/// What does not fit the WeightLimit goes into further groups, so the sums are exact.
struct DepthwiseWeights {
  DepthwiseWeights() = default;
  /// `dilation` is that along a row.
  DepthwiseWeights(const Tensor& filter, int64_t dilation, WeightLimit limit);

  void members(Archive& archive) { archive(floats, groups, group_bounds, sums); }
  bool fits(const TensorType& filter, int64_t dilation, WeightLimit limit) const;

  Packed<float> floats;
  Packed<TapGroup> groups;
  std::vector<int32_t> group_bounds;
  std::vector<int32_t> sums;
};

}  // namespace ferrule::cpu
