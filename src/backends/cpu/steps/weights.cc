#include "backends/cpu/steps/weights.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "base/arithmetic.h"

namespace ferrule::cpu {
namespace {

/// Moves back to `rest` what keeps `taken`, which is within kSafePairs, from kSafeQuads. Returns
/// whether there was any.
bool keep_to_quads(std::span<int16_t> rest, std::span<int8_t> taken) {
  bool moved = false;
  for (size_t word = 0; word + 2 * kWord <= taken.size(); word += 2 * kWord) {
    for (const size_t pair : {word, word + 2}) {
      int above = 128;
      int below = -128;
      for (const size_t i : {pair, pair + 1, pair + kWord, pair + kWord + 1}) {
        const int kept = std::clamp<int>(taken[i], below, above);
        above -= std::max(kept, 0);
        below -= std::min(kept, 0);
        moved |= kept != taken[i];
        rest[i] = static_cast<int16_t>(rest[i] + taken[i] - kept);
        taken[i] = static_cast<int8_t>(kept);
      }
    }
  }
  return moved;
}

void add_corrections(std::span<int16_t> rest, WeightLimit limit,
                     std::vector<Correction>& corrections) {
  for (int32_t k = 0; k * kWord < std::ssize(rest); ++k) {
    const std::span<int16_t> word = rest.subspan(k * kWord, kWord);
    while (any_left(word)) {
      std::array<int8_t, kWord> taken{};
      take_weights(word, taken.data(), limit);
      corrections.push_back({k, std::bit_cast<int32_t>(taken)});
    }
  }
}

/// Reorders one output channel's weights from [tap][channel] to [plane][tap][channel of the plane].
/// The first of them is for channel `lead` of the first plane.
template <int64_t kPerPlane, class T>
void by_planes(std::span<const T> row, int64_t taps, int64_t lead, std::vector<T>& result) {
  std::ranges::fill(result, T{});
  if (taps == 1) {
    std::ranges::copy(row, result.begin() + lead);
    return;
  }
  auto weight = row.begin();
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t c = lead; c < lead + std::ssize(row) / taps; ++c) {
      result[(c / kPerPlane * taps + tap) * kPerPlane + c % kPerPlane] = *weight++;
    }
  }
}

/// The limit at which a filter of integers runs fastest, judged from a few of its output channels.
WeightLimit fastest_limit(const Tensor& filter, WeightLimit limit) {
  constexpr int64_t kSamples = 16;
  // Quads save a sixth of a word's time, and a correction costs about two words.
  constexpr int64_t kWordsPerCorrection = 12;
  if (limit != WeightLimit::kSafePairs || is_float(filter.dtype())) return limit;
  std::vector<int16_t> rest;
  std::vector<int8_t> taken;
  const auto corrected = [&] {
    int64_t words = 0;
    for (size_t i = 0; i < rest.size(); i += kWord)
      words += any_left(std::span(rest).subspan(i, kWord)) ? 1 : 0;
    return words;
  };
  int64_t balance = 0;
  const int64_t outputs = filter.shape()[0];
  for (int64_t output = 0; output < outputs; output += ceil_div(outputs, kSamples)) {
    read_centred(filter, output, rest);
    rest.resize(round_up(std::ssize(rest), kWord));
    taken.resize(rest.size());
    take_weights(rest, taken.data(), limit);
    balance += std::ssize(rest) / kWord + kWordsPerCorrection * corrected();
    keep_to_quads(rest, taken);
    balance -= kWordsPerCorrection * corrected();
  }
  return balance > 0 ? WeightLimit::kSafeQuads : limit;
}

std::vector<GemmWeights::Panel> lay_out_panels(const TensorType& filter, int64_t groups,
                                               int64_t panel_width) {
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
    offset += panels.back().depth * panel_width * kWord;
  }
  return panels;
}

int64_t bytes_of_panels(std::span<const GemmWeights::Panel> panels, int64_t panel_width) {
  return panels.back().offset + panels.back().depth * panel_width * kWord;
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
                         WeightLimit limit)
    : panels(lay_out_panels(filter.type(), groups, panel_width)),
      limit_(fastest_limit(filter, limit)),
      words_(bytes_of_panels(panels, panel_width)) {
  const bool bytes = !is_float(filter.dtype());
  const int64_t per_plane = bytes ? kWord : 1;
  const int64_t outputs = filter.shape()[0];
  const int64_t taps = filter.shape()[1] * filter.shape()[2];
  const int64_t channels = filter.shape()[3];
  correction_bounds_.push_back(0);

  std::vector<Correction> corrections;
  std::vector<float> floats;
  std::vector<int16_t> row;
  std::vector<int16_t> rest;
  std::vector<int8_t> taken;
  const Panel* current = panels.begin();
  for (int64_t output = 0; output < outputs; ++output) {
    if (output == current->first_output + current->outputs) ++current;
    const Panel panel = *current;
    const int64_t lead =
        output / (outputs / groups) * channels - panel.first_depth / taps * per_plane;
    const int64_t place = output - panel.first_output;
    std::byte* const column = words_.writable().data() + panel.offset + place * kWord;
    const auto put_column = [&](std::span<const std::byte> from) {
      int64_t k = 0;
      for (; order == WordOrder::kPairs && k + 1 < panel.depth; k += 2) {
        std::memcpy(column + (k * panel_width + place) * kWord, &from[k * kWord], 2 * kWord);
      }
      for (; k < panel.depth; ++k) {
        std::memcpy(column + k * panel_width * kWord, &from[k * kWord], kWord);
      }
    };
    if (bytes) {
      read_centred(filter, output, row);
      sums.push_back(std::accumulate(row.begin(), row.end(), 0));
      rest.resize(panel.depth * kWord);
      taken.resize(rest.size());
      by_planes<kWord, int16_t>(row, taps, lead, rest);
      bool left = take_weights(rest, taken.data(), limit);
      if (limit_ == WeightLimit::kSafeQuads) left |= keep_to_quads(rest, taken);
      if (left) add_corrections(rest, limit, corrections);
      correction_bounds_.push_back(static_cast<int32_t>(corrections.size()));
      put_column(std::as_bytes(std::span(taken)));
    } else {
      floats.resize(panel.depth);
      by_planes<1, float>(filter.values<float>().subspan(output * taps * channels, taps * channels),
                          taps, lead, floats);
      put_column(std::as_bytes(std::span(floats)));
    }
  }
  correction_bounds_.resize(outputs + panel_width + 1, correction_bounds_.back());
  corrections_ = Packed<Correction>(corrections);
}

bool GemmWeights::fits(const TensorType& filter, int64_t groups, int64_t panel_width,
                       WordOrder /*order*/, WeightLimit /*limit*/) const {
  if (!std::ranges::equal(panels, lay_out_panels(filter, groups, panel_width)) ||
      words_.size() != bytes_of_panels(panels, panel_width) ||
      !are_bounds(correction_bounds_, filter.shape[0] + panel_width, corrections_.size()) ||
      correction_bounds_[filter.shape[0]] != corrections_.size()) {
    return false;
  }
  if (is_float(filter.dtype())) return sums.empty() && corrections_.empty();
  return are_sums(sums, filter) && std::ranges::all_of(panels, [&](const Panel& panel) {
           return std::all_of(
               corrections_.begin() + correction_bounds_[panel.first_output],
               corrections_.begin() + correction_bounds_[panel.first_output + panel.outputs],
               [&](const Correction& c) {
                 return c.depth_index >= 0 && c.depth_index < panel.depth;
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
