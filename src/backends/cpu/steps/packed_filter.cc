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

std::shared_ptr<const PackedFilter> FilterCache::pack(const Tensor& filter, int64_t groups,
                                                      int64_t panel_width) {
  const std::tuple<const std::byte*, int64_t, int64_t> key(filter.data(), groups, panel_width);
  for (auto [entry, end] = entries_.equal_range(key); entry != end; ++entry) {
    if (entry->second.first == filter.type()) return entry->second.second;
  }
  const auto packed = std::make_shared<PackedFilter>();
  for (const auto& [weights, factor] : filter_digits(filter, limit_)) {
    packed->digits.emplace_back(weights, groups, panel_width, limit_);
    packed->factors.push_back(factor);
  }
  entries_.insert({key, {filter.type(), packed}});
  return packed;
}

}  // namespace ferrule::cpu
