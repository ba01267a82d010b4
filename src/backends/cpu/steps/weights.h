#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/kernels.h"
#include "graph/tensor.h"

// Filters [O, KH, KW, C / groups], rearranged for the kernels.
//
// An 8-bit weight less its zero point may need nine bits, and some instruction sets multiply fewer
// than eight exactly. So each word holds as much of its four weights as the WeightLimit allows, and
// the rare remainders become extra words. The sums are exact for any weights and any input.

namespace ferrule::cpu {

struct GemmWeights {
  /// A panel reads only the planes that its groups need: `depth` words from `first_depth` on, where
  /// word k is tap `k % taps` of plane `k / taps`.
  struct Panel {
    int64_t offset;
    int64_t first_output;
    int64_t outputs;
    int64_t first_depth;
    int64_t depth;
  };

  GemmWeights(const Tensor& filter, int64_t groups, int64_t panel_width, WeightLimit limit);

  std::vector<Panel> panels;
  std::shared_ptr<std::byte> words;
  std::vector<Correction> corrections;
  std::vector<int32_t> correction_bounds;
  std::vector<int32_t> sums;  ///< Of each output channel's weights, for bytes.

 private:
  void add_corrections(std::span<int16_t> rest, WeightLimit limit);
};

struct DepthwiseWeights {
  /// `offsets` say where each tap lies in a packed plane.
  DepthwiseWeights(const Tensor& filter, std::span<const int64_t> offsets, WeightLimit limit);

  std::vector<float> floats;
  std::vector<TapGroup> groups;
  std::vector<int32_t> group_bounds;
  std::vector<int32_t> sums;
};

/// The largest magnitude that the sum of one output channel of an 8-bit filter can reach.
int64_t largest_sum(const Tensor& filter, int64_t channel);

}  // namespace ferrule::cpu
