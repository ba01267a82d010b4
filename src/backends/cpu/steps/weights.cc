#include "backends/cpu/steps/weights.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "base/arithmetic.h"
#include "base/memory.h"

namespace ferrule::cpu {
namespace {

using Quad = std::array<int16_t, 4>;
using Word = std::array<int8_t, 4>;

bool is_zero(const Quad& quad) { return std::bit_cast<uint64_t>(quad) == 0; }

/// The weights of one output channel, less their zero point.
void read_centred(const Tensor& filter, int64_t channel, std::vector<int16_t>& row) {
  const int32_t zero_point = filter.type().quant().zero_point(channel);
  const auto read = [&]<class T>(std::span<T> values) {
    const size_t count = values.size() / filter.shape()[0];
    row.resize(count);
    std::ranges::transform(values.subspan(channel * count, count), row.begin(),
                           [&](T value) { return static_cast<int16_t>(value - zero_point); });
  };
  filter.dtype() == DType::kU8 ? read(filter.values<uint8_t>()) : read(filter.values<int8_t>());
}

/// Moves as much of `rest` into a word as `limit` allows.
Word take_word(Quad& rest, WeightLimit limit) {
  const int lowest = limit == WeightLimit::kNoMinimum ? -127 : -128;
  Word word{};
  for (size_t i = 0; i < word.size(); ++i) {
    int part = std::clamp<int>(rest[i], lowest, 127);
    if (limit == WeightLimit::kSafePairs && i % 2 == 1) {
      const int pair = part + word[i - 1];
      part -= pair - std::clamp(pair, -128, 128);
    }
    word[i] = static_cast<int8_t>(part);
    rest[i] = static_cast<int16_t>(rest[i] - part);
  }
  return word;
}

}  // namespace

GemmWeights::GemmWeights(const Tensor& filter, int64_t groups, int64_t panel_width, WeightLimit limit) {
  const bool bytes = is_byte(filter.dtype());
  const int64_t per_plane = bytes ? kWord : 1;
  const int64_t outputs = filter.shape()[0];
  const int64_t taps = filter.shape()[1] * filter.shape()[2];
  const int64_t channels = filter.shape()[3];
  const int64_t width = panel_width;
  const auto first_channel = [&](int64_t output) { return output / (outputs / groups) * channels; };

  int64_t size = 0;
  for (int64_t first = 0; first < outputs; first += width) {
    const int64_t begin = first_channel(first) / per_plane;
    const int64_t end =
        ceil_div(first_channel(std::min(first + width, outputs) - 1) + channels, per_plane);
    panels.push_back({size, begin * taps, (end - begin) * taps});
    size += panels.back().depth * width * kWord;
  }
  words = allocate_bytes(size);
  correction_bounds.push_back(0);

  std::vector<int16_t> row;
  std::vector<Quad> quads;
  for (int64_t output = 0; output < outputs; ++output) {
    const Panel& panel = panels[output / width];
    const int64_t lead = first_channel(output) - panel.first_depth / taps * per_plane;
    std::byte* column = words.get() + panel.offset + output % width * kWord;
    const auto put = [&](int64_t k, const auto& word) {
      std::memcpy(column + k * width * kWord, &word, kWord);
    };
    if (!bytes) {
      const float* weight = &filter.values<float>()[output * taps * channels];
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t c = lead; c < lead + channels; ++c) put(c * taps + tap, *weight++);
      }
      continue;
    }

    read_centred(filter, output, row);
    sums.push_back(std::reduce(row.begin(), row.end(), 0));
    quads.assign(panel.depth, {});
    auto weight = row.begin();
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t c = lead; c < lead + channels; ++c) quads[c / 4 * taps + tap][c % 4] = *weight++;
    }
    for (int32_t k = 0; k < panel.depth; ++k) {
      put(k, take_word(quads[k], limit));
      while (!is_zero(quads[k])) {
        corrections.push_back({k, std::bit_cast<int32_t>(take_word(quads[k], limit))});
      }
    }
    correction_bounds.push_back(static_cast<int32_t>(corrections.size()));
  }
  correction_bounds.resize(round_up(outputs, width) + 1, correction_bounds.back());
}

DepthwiseWeights::DepthwiseWeights(const Tensor& filter, std::span<const int64_t> offsets, WeightLimit limit) {
  if (!is_byte(filter.dtype())) {
    floats.assign(filter.values<float>().begin(), filter.values<float>().end());
    return;
  }
  std::vector<size_t> order(offsets.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t tap) { return offsets[tap]; });

  const int64_t channels = filter.shape()[0];
  group_bounds.push_back(0);
  for (int64_t first = 0; first < channels; first += kWord) {
    std::vector<std::vector<int16_t>> rows(std::min(kWord, channels - first));
    for (size_t c = 0; c < rows.size(); ++c) {
      read_centred(filter, first + static_cast<int64_t>(c), rows[c]);
      sums.push_back(std::reduce(rows[c].begin(), rows[c].end(), 0));
    }
    for (auto tap = order.begin(); tap != order.end();) {
      const int64_t start = offsets[*tap];
      std::array<Quad, 4> rest{};
      for (; tap != order.end() && offsets[*tap] < start + 4 * kWord; ++tap) {
        const int64_t slot = (offsets[*tap] - start) / kWord;
        for (size_t c = 0; c < rows.size(); ++c) rest[c][slot] = rows[c][*tap];
      }
      while (!std::ranges::all_of(rest, is_zero)) {
        TapGroup& group = groups.emplace_back(TapGroup{.offset = start});
        for (size_t c = 0; c < rest.size(); ++c) {
          std::ranges::copy(take_word(rest[c], limit), group.weights[c]);
        }
      }
    }
    group_bounds.push_back(static_cast<int32_t>(groups.size()));
  }
}

std::vector<int64_t> sum_bounds(const Tensor& filter) {
  constexpr int64_t kLargestInput = 255;
  std::vector<int64_t> bounds;
  std::vector<int16_t> row;
  for (int64_t output = 0; output < filter.shape()[0]; ++output) {
    read_centred(filter, output, row);
    bounds.push_back(std::transform_reduce(row.begin(), row.end(), int64_t{0}, std::plus{},
                                           [](int16_t w) { return kLargestInput * std::abs(w); }));
  }
  return bounds;
}

}  // namespace ferrule::cpu
