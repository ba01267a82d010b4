#include "backends/cpu/steps/weights.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "base/arithmetic.h"
#include "graph/half.h"

namespace ferrule::cpu {
namespace {

/// Turns what is left of one word into corrections.
void add_corrections(std::span<int16_t, kWord> rest, int32_t depth_index, WeightLimit limit,
                     std::vector<Correction>& corrections) {
  while ((rest[0] | rest[1] | rest[2] | rest[3]) != 0) {
    std::array<int8_t, kWord> taken{};
    take_weights(rest, taken.data(), limit);
    corrections.push_back({depth_index, std::bit_cast<int32_t>(taken)});
  }
}

/// Reorders one output channel's weights from [tap][channel] to [plane][tap][channel of the plane].
/// The first of them is for channel `lead` of the first plane.
void by_planes(std::span<const int16_t> row, int64_t taps, int64_t lead,
               std::span<int16_t> result) {
  if (result.size() != row.size()) std::ranges::fill(result, 0);
  if (taps == 1) {
    std::ranges::copy(row, result.begin() + lead);
    return;
  }
  auto weight = row.begin();
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t c = lead; c < lead + std::ssize(row) / taps; ++c) {
      result[(c / kWord * taps + tap) * kWord + c % kWord] = *weight++;
    }
  }
}

/// Where in its panel's first plane the channels of an output's group start.
int64_t lead_of(const TensorType& filter, int64_t groups, const GemmWeights::Panel& panel,
                int64_t output) {
  const int64_t taps = filter.shape[1] * filter.shape[2];
  return output / (filter.shape[0] / groups) * filter.shape[3] - panel.first_depth / taps * kWord;
}

/// Writes the words of the output at `place` in a panel.
void put_column(std::span<const std::byte> words, int64_t place, int64_t panel_width,
                WordOrder order, std::byte* panel) {
  const int64_t depth = std::ssize(words) / kWord;
  std::byte* const column = panel + place * kWord;
  int64_t k = 0;
  for (; order == WordOrder::kPairs && k + 1 < depth; k += 2)
    std::memcpy(column + (k * panel_width + place) * kWord, &words[k * kWord], 2 * kWord);
  for (; k < depth; ++k) std::memcpy(column + k * panel_width * kWord, &words[k * kWord], kWord);
}

/// Whether the copies of the input cost less than the corrections that they save.
bool pairings_pay(const Tensor& filter) {
  constexpr int64_t kLeastOutputs = 32;
  constexpr int64_t kSamples = 16;
  const int64_t outputs = filter.shape()[0];
  if (outputs < kLeastOutputs) return false;
  std::vector<int16_t> sample;
  std::vector<int16_t> row;
  for (int64_t output = 0; output < outputs; output += outputs / kSamples) {
    read_centred(filter, output, row);
    sample.insert(sample.end(), row.begin(), row.end());
  }
  return has_unsafe_pairs(sample);
}

int64_t bytes_of_step(int64_t panel_width, WordOrder order) {
  return panel_width * (order == WordOrder::kHalves ? int64_t{sizeof(Half)} : kWord);
}

std::vector<GemmWeights::Panel> lay_out_panels(const TensorType& filter, int64_t groups,
                                               int64_t panel_width, WordOrder order) {
  const bool bytes = !is_float(filter.dtype());
  const int64_t per_plane = bytes ? kWord : 1;
  const int64_t outputs = filter.shape[0];
  const int64_t taps = filter.shape[1] * filter.shape[2];
  const int64_t channels = filter.shape[3];
  const auto first_channel = [&](int64_t output) { return output / (outputs / groups) * channels; };

  // Zero weights keep the groups of a panel apart for bytes, but not for an infinite float.
  const int64_t span = bytes ? outputs : outputs / groups;
  std::vector<GemmWeights::Panel> panels;
  for (int64_t first = 0, offset = 0; first < outputs; first += panels.back().outputs) {
    const int64_t count = std::min(panel_width, span - first % span);
    const int64_t begin = first_channel(first) / per_plane;
    const int64_t end = ceil_div(first_channel(first + count - 1) + channels, per_plane);
    panels.push_back({offset, first, count, begin * taps, (end - begin) * taps});
    offset += panels.back().depth * bytes_of_step(panel_width, order);
  }
  return panels;
}

int64_t bytes_of_panels(std::span<const GemmWeights::Panel> panels, int64_t panel_width,
                        WordOrder order) {
  return panels.back().offset + panels.back().depth * bytes_of_step(panel_width, order);
}

}  // namespace

bool take_weights(std::span<int16_t> rest, int8_t* taken, WeightLimit limit) {
  const int lowest = limit == WeightLimit::kNoMinimum ? -127 : -128;
  const int largest_pair = limit == WeightLimit::kSafePairs ? 128 : 256;
  int left = 0;
  for (size_t i = 0; i < rest.size(); i += 2) {
    const int first = std::min(std::max<int>(rest[i], lowest), 127);
    const int pair = first + std::min(std::max<int>(rest[i + 1], lowest), 127);
    const int second = std::min(std::max(pair, -largest_pair), largest_pair) - first;
    taken[i] = static_cast<int8_t>(first);
    taken[i + 1] = static_cast<int8_t>(second);
    rest[i] = static_cast<int16_t>(rest[i] - first);
    rest[i + 1] = static_cast<int16_t>(rest[i + 1] - second);
    left |= rest[i] | rest[i + 1];
  }
  return left != 0;
}

bool any_left(std::span<const int16_t> rest) {
  return std::ranges::any_of(rest, [](int16_t weight) { return weight != 0; });
}

bool are_bounds(std::span<const int32_t> bounds, int64_t parts, int64_t items) {
  return std::ssize(bounds) == parts + 1 && bounds.front() == 0 && bounds.back() == items &&
         std::ranges::is_sorted(bounds);
}

template <class Wide>
void read_centred(const Tensor& filter, int64_t channel, std::vector<Wide>& row) {
  const int32_t zero_point = filter.type().quant().zero_point(channel);
  const auto read = [&]<class T>(std::span<T> values) {
    const size_t count = values.size() / filter.shape()[0];
    row.resize(count);
    std::ranges::transform(values.subspan(channel * count, count), row.begin(),
                           [&](T value) { return static_cast<Wide>(value - zero_point); });
  };
  if (filter.dtype() == DType::kU8) return read(filter.values<uint8_t>());
  if (filter.dtype() == DType::kI8) return read(filter.values<int8_t>());
  filter.dtype() == DType::kU16 ? read(filter.values<uint16_t>()) : read(filter.values<int16_t>());
}

template void read_centred(const Tensor&, int64_t, std::vector<int16_t>&);

bool are_sums(std::span<const int32_t> sums, const TensorType& filter) {
  constexpr int32_t kLargest = kMaxSum / 255;
  return std::ssize(sums) == filter.shape[0] &&
         std::ranges::all_of(sums, [](int32_t sum) { return -kLargest <= sum && sum <= kLargest; });
}

GemmWeights::GemmWeights(const Tensor& filter, int64_t groups, int64_t panel_width, WordOrder order,
                         WeightLimit limit, bool may_copy)
    : panels(lay_out_panels(filter.type(), groups, panel_width, order)),
      words_(bytes_of_panels(panels, panel_width, order)) {
  if (is_float(filter.dtype())) {
    order == WordOrder::kHalves ? pack_floats<Half>(filter, panel_width)
                                : pack_floats<float>(filter, panel_width);
    return;
  }
  const int64_t depth = std::ranges::max(panels, {}, &Panel::depth).depth;
  if (order == WordOrder::kMatched && depth * kPairings <= UINT16_MAX) {
    steps_ = Packed<uint16_t>(step_count());
    if (may_copy && groups == 1 && pairings_pay(filter)) pairings = kPairings;
  }
  pack_bytes(filter, groups, panel_width, order, limit);
}

template <class T>
void GemmWeights::pack_floats(const Tensor& filter, int64_t panel_width) {
  const int64_t taps = filter.shape()[1] * filter.shape()[2];
  const int64_t channels = filter.shape()[3];
  const float* weights = filter.values<float>().data();
  for (const Panel& panel : panels) {
    auto* words = reinterpret_cast<T*>(words_.writable().data() + panel.offset);
    for (int64_t place = 0; place < panel.outputs; ++place) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t c = 0; c < channels; ++c)
          words[(c * taps + tap) * panel_width + place] = T(*weights++);
      }
    }
  }
}

void GemmWeights::pack_bytes(const Tensor& filter, int64_t groups, int64_t panel_width,
                             WordOrder order, WeightLimit limit) {
  const int64_t taps = filter.shape()[1] * filter.shape()[2];
  std::vector<Correction> corrections;
  std::vector<int16_t> row;
  std::vector<int16_t> rows;
  std::vector<int8_t> taken;
  correction_bounds_.push_back(0);
  for (const Panel& panel : panels) {
    const int64_t length = panel.depth * kWord;
    rows.resize((steps_.empty() ? panel.outputs : panel_width) * length);
    std::fill(rows.begin() + panel.outputs * length, rows.end(), 0);
    for (int64_t place = 0; place < panel.outputs; ++place) {
      const int64_t output = panel.first_output + place;
      read_centred(filter, output, row);
      sums.push_back(std::accumulate(row.begin(), row.end(), 0));
      by_planes(row, taps, lead_of(filter.type(), groups, panel, output),
                std::span(rows).subspan(place * length, length));
    }

    std::byte* const words = words_.writable().data() + panel.offset;
    std::span<uint16_t> unsafe;
    if (!steps_.empty()) {
      const auto steps = steps_.writable().subspan(first_step(panel), 1 + panel.depth);
      unsafe = steps.last(match_words(rows, pairings, steps, words));
    }
    for (int64_t place = 0; place < panel.outputs; ++place) {
      const std::span<int16_t> rest = std::span(rows).subspan(place * length, length);
      std::byte* word = words + ((panel.depth - std::ssize(unsafe)) * panel_width + place) * kWord;
      for (const uint16_t step : unsafe) {
        std::array<int16_t, kWord> left = word_of_step(rest.data(), pairings, step);
        take_weights(left, reinterpret_cast<int8_t*>(word), limit);
        add_corrections(left, step, limit, corrections);
        word += panel_width * kWord;
      }
      if (steps_.empty()) {
        taken.resize(length);
        const bool left = take_weights(rest, taken.data(), limit);
        for (int32_t k = 0; left && k < panel.depth; ++k)
          add_corrections(rest.subspan(k * kWord).first<kWord>(), k, limit, corrections);
        put_column(std::as_bytes(std::span(taken)), place, panel_width, order, words);
      }
      correction_bounds_.push_back(static_cast<int32_t>(corrections.size()));
    }
  }
  correction_bounds_.resize(filter.shape()[0] + panel_width + 1, correction_bounds_.back());
  corrections_ = Packed<Correction>(corrections);
}

bool GemmWeights::steps_fit(const Panel& panel) const {
  const std::span<const uint16_t> steps(&steps_[first_step(panel)], 1 + panel.depth);
  return steps[0] % 2 == 0 && steps[0] <= panel.depth &&
         std::ranges::max(steps.subspan(1)) < panel.depth * pairings;
}

bool GemmWeights::fits(const TensorType& filter, int64_t groups, int64_t panel_width,
                       WordOrder order, WeightLimit /*limit*/, bool may_copy) const {
  if (!std::ranges::equal(panels, lay_out_panels(filter, groups, panel_width, order)) ||
      words_.size() != bytes_of_panels(panels, panel_width, order) ||
      (pairings != 1 && (pairings != kPairings || !may_copy || groups != 1))) {
    return false;
  }
  if (is_float(filter.dtype()))
    return sums.empty() && corrections_.empty() && steps_.empty() && pairings == 1;
  if (!are_sums(sums, filter) ||
      !are_bounds(correction_bounds_, filter.shape[0] + panel_width, corrections_.size()) ||
      correction_bounds_[filter.shape[0]] != corrections_.size() ||
      (!steps_.empty() && (order != WordOrder::kMatched || steps_.size() != step_count()))) {
    return false;
  }
  return std::ranges::all_of(panels, [&](const Panel& panel) {
    return (steps_.empty() || steps_fit(panel)) &&
           std::all_of(
               corrections_.begin() + correction_bounds_[panel.first_output],
               corrections_.begin() + correction_bounds_[panel.first_output + panel.outputs],
               [&](const Correction& c) {
                 return c.depth_index >= 0 && c.depth_index < panel.depth * pairings;
               });
  });
}

std::vector<int32_t> centred_weights(const Tensor& filter) {
  std::vector<int32_t> all;
  std::vector<int32_t> row;
  for (int64_t channel = 0; channel < filter.shape()[0]; ++channel) {
    read_centred(filter, channel, row);
    all.insert(all.end(), row.begin(), row.end());
  }
  return all;
}

int64_t largest_sum(const Tensor& filter, int64_t channel) {
  constexpr int64_t kLargestInput = 255;
  std::vector<int32_t> row;
  read_centred(filter, channel, row);
  return std::transform_reduce(row.begin(), row.end(), int64_t{0}, std::plus{},
                               [](int32_t weight) { return kLargestInput * std::abs(weight); });
}

}  // namespace ferrule::cpu
