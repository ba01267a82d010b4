#include "backends/cpu/steps/winograd_weights.h"

#include <algorithm>
#include <numeric>

#include "backends/cpu/steps/weights.h"
#include "base/arithmetic.h"

namespace ferrule::cpu {
namespace {

/// Writes the weights [tap][channel] of one output channel to its lane of a panel of taps.
template <class Stored, class T>
void put_taps(std::span<const T> weights, int64_t size, const WinogradLayout& layout,
              int64_t output, Stored* panel) {
  constexpr int64_t kPerWord = std::is_same_v<Stored, float> ? 1 : 2;
  constexpr int64_t kChunkWords = kChunkBytes / kWord;
  const int64_t channels = std::ssize(weights) / (size * size);
  const int64_t stride = layout.form.stride;
  const int64_t vector = layout.lanes * kPerWord;
  const int64_t vectors = layout.kernels.panel / layout.lanes;
  for (int64_t first = 0; first < layout.words; first += kChunkWords) {
    const int64_t words = std::min(kChunkWords, layout.words - first);
    const int64_t count = std::min(words * kPerWord, channels - first * kPerWord);
    for (int64_t phase = 0; phase < stride * stride; ++phase) {
      const int64_t taps =
          ceil_div(size - phase / stride, stride) * ceil_div(size - phase % stride, stride);
      Stored* to = panel + output / layout.lanes * taps * vector + output % layout.lanes * kPerWord;
      for (int64_t y = phase / stride; y < size; y += stride) {
        for (int64_t x = phase % stride; x < size; x += stride, to += vector) {
          const T* from = &weights[(y * size + x) * channels + first * kPerWord];
          for (int64_t c = 0; c < count; ++c) {
            to[c / kPerWord * vectors * taps * vector + c % kPerWord] =
                static_cast<Stored>(from[c]);
          }
        }
      }
      panel += words * vectors * taps * vector;
    }
  }
}

}  // namespace

WinogradProof::WinogradProof(const Tensor& filter) {
  // The sums are of stored activations, whose zero point is taken out afterwards.
  constexpr int64_t kLargestSum = ((int64_t{1} << 25) - 1) / (kByteType == DType::kU8 ? 255 : 128);
  std::vector<int16_t> row;
  for (int64_t output = 0; output < filter.shape()[0]; ++output) {
    read_centred(filter, output, row);
    int32_t outside = 0;
    int64_t total = 0;
    int64_t positive = 0;
    for (const int16_t weight : row) {
      outside |= (weight + 128) & ~255;
      total += std::abs(weight);
      positive += std::max<int16_t>(weight, 0);
    }
    const int64_t largest = kByteType == DType::kU8 ? std::max(positive, total - positive) : total;
    if (outside != 0 || largest > kLargestSum) return;
  }
  holds = true;
}

WinogradLayout::WinogradLayout(const Kernels& set, const TensorType& filter, WinogradForm its_form,
                               bool keeps_transformed)
    : kernels(is_float(filter.dtype()) ? set.winograd_f32 : set.winograd_i8),
      form(its_form),
      transformed(keeps_transformed),
      lanes(set.lanes),
      panels(ceil_div(filter.shape[0], kernels.panel)),
      planes(is_float(filter.dtype()) ? filter.shape[3] : ceil_div(filter.shape[3], kWord)),
      words(is_float(filter.dtype()) ? planes : 2 * planes),
      tap_bytes(filter.shape[1] * filter.shape[2] * words * kernels.panel *
                (is_float(filter.dtype()) ? kWord : 2)),
      key_{form.stride, transformed ? 1 : 0, lanes, kernels.panel} {}

int64_t WinogradLayout::point_bytes(int64_t row) const {
  // One line more keeps the points, which are written side by side, in different sets of the cache.
  return phase_depth(row) * form.stride * kernels.panel * kWord + kCacheLine;
}

int64_t WinogradLayout::row_offset(int64_t row) const {
  return kPoints * (std::min<int64_t>(row, kInfinity) * point_bytes(0) +
                    (row > kInfinity ? point_bytes(kInfinity) : 0));
}

void WinogradLayout::transform(const std::byte* taps, int64_t row, std::byte* to) const {
  kernels.weights(
      {.form = form,
       .stored = taps,
       .upcoming = reinterpret_cast<uintptr_t>(taps) + tap_bytes + row * tap_bytes / kPoints,
       .words = words,
       .row = row,
       .points = {to, point_bytes(row)}});
}

WinogradWeights::WinogradWeights(const Tensor& filter, const WinogradLayout& layout)
    : panels(checked_mul(layout.panels, layout.panel_bytes())) {
  const int64_t outputs = filter.shape()[0];
  const int64_t size = filter.shape()[1];
  const int64_t depth = filter.type().count() / outputs;
  const int64_t width = layout.kernels.panel;
  std::vector<int16_t> row;
  std::vector<std::byte> passing;
  for (int64_t first = 0; first < outputs; first += width) {
    std::byte* const kept = panels.writable().data() + first / width * layout.panel_bytes();
    if (layout.transformed) passing.assign(layout.tap_bytes, std::byte{});
    std::byte* const taps = layout.transformed ? passing.data() : kept;
    for (int64_t output = first; output < std::min(first + width, outputs); ++output) {
      if (is_float(filter.dtype())) {
        put_taps<float, float>(filter.values<float>().subspan(output * depth, depth), size, layout,
                               output - first, reinterpret_cast<float*>(taps));
      } else {
        read_centred(filter, output, row);
        sums.push_back(std::accumulate(row.begin(), row.end(), 0));
        put_taps<int8_t, int16_t>(row, size, layout, output - first,
                                  reinterpret_cast<int8_t*>(taps));
      }
    }
    for (int64_t i = 0; layout.transformed && i < kPoints; ++i)
      layout.transform(taps, i, kept + layout.row_offset(i));
  }
}

bool WinogradWeights::fits(const TensorType& filter, const WinogradLayout& layout) const {
  return panels.size() == layout.panels * layout.panel_bytes() &&
         (is_float(filter.dtype()) ? sums.empty() : are_sums(sums, filter));
}

}  // namespace ferrule::cpu
