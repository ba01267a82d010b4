#include <algorithm>
#include <cstdlib>

#include "backends/cpu/steps/packed_filter.h"

namespace ferrule::cpu {
namespace {

struct FilterDigit {
  Tensor weights;
  double factor;
};

std::vector<FilterDigit> filter_digits(const Tensor& filter, WeightLimit limit) {
  if (is_one_digit(filter)) return {{filter, 1}};
  // Low digits are spread evenly, so whole bytes would need a correction for most unsafe pairs.
  const int bits = limit == WeightLimit::kSafePairs ? 7 : 8;
  const int32_t half = 1 << (bits - 1);
  std::vector<int32_t> rest = centred_weights(filter);
  std::vector<FilterDigit> digits;
  for (double factor = 1; std::ranges::any_of(rest, std::identity{}); factor *= 2 * half) {
    const Tensor digit({{DType::kI8}, filter.shape()});
    auto next = digit.values<int8_t>().begin();
    for (int32_t& weight : rest) {
      const int32_t carried = (weight + half) >> bits;
      *next++ = static_cast<int8_t>(weight - carried * 2 * half);
      weight = carried;
    }
    digits.push_back({digit, factor});
  }
  return digits;
}

}  // namespace

bool is_one_digit(const Tensor& filter) {
  if (is_byte(filter.dtype()) || is_float(filter.dtype())) return true;
  return std::ranges::all_of(centred_weights(filter),
                             [](int32_t weight) { return std::abs(weight) <= 255; });
}

PackedFilter::PackedFilter(const Tensor& filter, int64_t groups, int64_t panel_width,
                           WordOrder order, WeightLimit limit) {
  for (const auto& [weights, factor] : filter_digits(filter, limit)) {
    digits.emplace_back(weights, groups, panel_width, order, limit);
    factors.push_back(factor);
  }
}

bool PackedFilter::fits(const TensorType& filter, int64_t groups, int64_t panel_width,
                        WordOrder order, WeightLimit limit) const {
  constexpr size_t kMostDigits = 3;
  const size_t most = is_byte(filter.dtype()) ? 1 : kMostDigits;
  return !digits.empty() && digits.size() <= most && factors.size() == digits.size() &&
         std::ranges::all_of(digits, [&](const GemmWeights& digit) {
           return digit.fits(filter, groups, panel_width, order, limit);
         });
}

}  // namespace ferrule::cpu
