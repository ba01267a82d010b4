#include "backends/cpu/steps/depthwise_weights.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "backends/cpu/steps/weights.h"
#include "base/arithmetic.h"

namespace ferrule::cpu {
namespace {

constexpr int64_t kGroupPixels = 3;

/// The weights of a TapGroup that are still to be placed.
struct PendingTaps {
  int32_t row;
  int32_t column;
  std::array<int16_t, sizeof(TapGroup::weights)> rest{};

  /// Places as many as fit.
  TapGroup take(WeightLimit limit) {
    TapGroup group{.row = row, .column = column};
    for (size_t c = 0; c < rest.size(); c += kWord) {
      // What the middle pixel's first slot leaves, its second takes, after the last pixel's share.
      take_weights({&rest[c], 2}, &group.weights[c], limit);
      std::array<int16_t, 2> last{rest[c + 3], rest[c + 1]};
      std::array<int8_t, 2> taken{};
      take_weights(last, taken.data(), limit);
      std::tie(rest[c + 3], rest[c + 1]) = std::pair(last[0], last[1]);
      std::tie(group.weights[c + 3], group.weights[c + 2]) = std::pair(taken[0], taken[1]);
    }
    return group;
  }
};

}  // namespace

DepthwiseWeights::DepthwiseWeights(const Tensor& filter, int64_t dilation, WeightLimit limit) {
  if (!is_byte(filter.dtype())) {
    floats = Packed<float>(filter.values<float>());
    return;
  }
  const int64_t channels = filter.shape()[0];
  const auto height = static_cast<int32_t>(filter.shape()[1]);
  const auto width = static_cast<int32_t>(filter.shape()[2]);
  const auto together = static_cast<int32_t>(ceil_div(kGroupPixels, dilation));
  std::vector<TapGroup> list;
  std::vector<PendingTaps> pending;
  std::vector<int16_t> weights;
  group_bounds.push_back(0);
  for (int64_t first = 0; first < channels; first += kWord) {
    pending.clear();
    for (int32_t column = 0; column < width; column += together) {
      for (int32_t row = 0; row < height; ++row) pending.push_back({row, column});
    }
    for (int64_t c = 0; c < std::min(kWord, channels - first); ++c) {
      read_centred(filter, first + c, weights);
      sums.push_back(std::accumulate(weights.begin(), weights.end(), 0));
      for (PendingTaps& taps : pending) {
        for (int64_t i = 0; i < std::min(together, width - taps.column); ++i) {
          const int64_t pixel = i * dilation;
          taps.rest[c * kWord + pixel + pixel / 2] = weights[taps.row * width + taps.column + i];
        }
      }
    }
    for (PendingTaps& taps : pending) list.push_back(taps.take(limit));
    for (PendingTaps& taps : pending) {
      while (any_left(taps.rest)) list.push_back(taps.take(limit));
    }
    group_bounds.push_back(static_cast<int32_t>(list.size()));
  }
  groups = Packed<TapGroup>(list);
}

bool DepthwiseWeights::fits(const TensorType& filter, int64_t /*dilation*/,
                            WeightLimit /*limit*/) const {
  if (!is_byte(filter.dtype())) return floats.size() == filter.count() && sums.empty();
  const auto too_few = [&](int32_t begin, int32_t end) { return end - begin < filter.shape[1]; };
  return floats.empty() && are_sums(sums, filter) &&
         are_bounds(group_bounds, ceil_div(filter.shape[0], kWord), groups.size()) &&
         std::ranges::adjacent_find(group_bounds, too_few) == group_bounds.end() &&
         std::ranges::all_of(groups, [&](const TapGroup& group) {
           return group.row >= 0 && group.row < filter.shape[1] && group.column >= 0 &&
                  group.column < filter.shape[2];
         });
}

}  // namespace ferrule::cpu
