#include "vision/preprocessor.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/error.h"
#include "vision/normalization.h"

namespace ferrule {
namespace {

constexpr int kLevels = 256;
/// As in OpenCV, whose resize most models were trained behind. Two such weights and a pixel take
/// 30 bits.
constexpr int kWeightBits = 11;
constexpr int kWholeWeight = 1 << kWeightBits;

/// The two source pixels that one of the input lies between.
struct BilinearTap {
  int32_t first;
  int32_t second;
  uint16_t first_weight;
  uint16_t second_weight;
};

/// A tap for each pixel that the image covers, along an axis of `extent` pixels. The first is for
/// pixel max(axis.offset, 0).
std::vector<BilinearTap> taps_along(const AxisFraming& axis, int64_t extent) {
  const auto last = static_cast<int32_t>(axis.source - 1);
  std::vector<BilinearTap> taps;
  for (int64_t i = std::max<int64_t>(axis.offset, 0);
       i < std::min(axis.offset + axis.resized, extent); ++i) {
    const double position = std::clamp<double>(axis.to_source(i + 0.5) - 0.5, 0, last);
    const auto first = static_cast<int32_t>(position);
    const auto weight = static_cast<uint16_t>(std::lrint((position - first) * kWholeWeight));
    taps.push_back(
        {first, std::min(first + 1, last), static_cast<uint16_t>(kWholeWeight - weight), weight});
  }
  return taps;
}

/// Interpolates between two whole rows. Going down before across leaves this half of the work
/// contiguous, and so vectorized.
void blend_rows(const Image& image, BilinearTap tap, std::span<uint32_t> blended) {
  const uint8_t* first = image.pixel(0, tap.first);
  const uint8_t* second = image.pixel(0, tap.second);
  for (size_t i = 0; i < blended.size(); ++i) {
    blended[i] = first[i] * tap.first_weight + second[i] * tap.second_weight;
  }
}

/// Replaces each red with the BT.601 luma.
void to_luma(std::span<uint32_t> rgb) {
  for (size_t i = 0; i < rgb.size(); i += Image::kChannels) {
    rgb[i] = (299 * rgb[i] + 587 * rgb[i + 1] + 114 * rgb[i + 2]) / 1000;
  }
}

/// Interpolates one channel across a blended row, and stores each pixel's entry in `table`.
template <class T>
void sample_row(const uint32_t* blended, std::span<const BilinearTap> taps, const T* table, T* out,
                int64_t stride) {
  for (const BilinearTap& tap : taps) {
    const uint32_t sum = blended[tap.first * Image::kChannels] * tap.first_weight +
                         blended[tap.second * Image::kChannels] * tap.second_weight;
    *out = table[(sum + kWholeWeight * kWholeWeight / 2) >> (2 * kWeightBits)];
    out += stride;
  }
}

Tensor tabulate(const PixelNormalization& normalization, const Element& element, int channels) {
  std::vector<double> values(channels * kLevels);
  for (int i = 0; i < channels * kLevels; ++i) values[i] = normalization(i % kLevels, i / kLevels);
  Tensor tables = Tensor::from_reals({element, {channels, kLevels}}, values);

  // A recipe for another range of values leaves an all but blank picture, and no other symptom.
  constexpr int kMinLevels = 16;
  std::vector<double> stored = tables.reals();
  const auto levels = std::unique(stored.begin(), stored.begin() + kLevels) - stored.begin();
  require(levels >= kMinLevels,
          "the preset does not fit it: of values from {:g} to {:g}, it can tell only {} apart",
          values.front(), values[kLevels - 1], levels);
  return tables;
}

}  // namespace

Preprocessor::Preprocessor(Recipe recipe, const TensorType& input)
    : recipe_(std::move(recipe)), tensor_(input) {
  const Shape shape = with_rank(input.shape, 4);
  channels_first_ = shape[3] != 3 && (shape[1] == 3 || shape[1] == 1);
  channels_ = shape[channels_first_ ? 1 : 3];
  size_ = channels_first_ ? ImageSize{shape[3], shape[2]} : ImageSize{shape[2], shape[1]};
  require((input.rank() == 3 || input.rank() == 4) && shape[0] == 1 && input.count() > 0 &&
              (channels_ == 1 || channels_ == 3),
          "{} is not one NCHW or NHWC image of 1 or 3 channels", to_string(input.shape));

  auto [normalization, note] =
      choose_normalization(recipe_.normalization, input.element, channels_first_);
  tables_ = tabulate(normalization, input.element, channels_);
  note_ = std::move(note);
}

Framing Preprocessor::load(const Image& image) {
  const Framing framing(recipe_, image.size(), size_);
  switch (tensor_.dtype()) {
    case DType::kF32: fill<float>(image, framing); break;
    case DType::kF16: fill<uint16_t>(image, framing); break;
    default: fill<uint8_t>(image, framing);
  }
  return framing;
}

template <class T>
void Preprocessor::fill(const Image& image, const Framing& framing) {
  const auto [width, height] = size_;
  const std::vector<BilinearTap> columns = taps_along(framing.x, width);
  const std::vector<BilinearTap> rows = taps_along(framing.y, height);
  const int64_t left = std::max<int64_t>(framing.x.offset, 0);
  const int64_t top = std::max<int64_t>(framing.y.offset, 0);
  const int64_t pixel_stride = channels_first_ ? 1 : channels_;
  const int64_t channel_stride = channels_first_ ? width * height : 1;
  std::vector<uint32_t> blended(image.size().width * Image::kChannels);

  for (int64_t y = 0; y < height; ++y) {
    const bool covered = y >= top && y < top + std::ssize(rows);
    if (covered) blend_rows(image, rows[y - top], blended);
    if (covered && channels_ == 1) to_luma(blended);
    for (int64_t channel = 0; channel < channels_; ++channel) {
      const T* table = &tables_.values<T>()[channel * kLevels];
      T* out = &tensor_.values<T>()[channel * channel_stride + y * width * pixel_stride];
      const auto pad = [out, pixel_stride, grey = table[recipe_.pad]](int64_t from, int64_t to) {
        for (int64_t x = from; x < to; ++x) out[x * pixel_stride] = grey;
      };
      pad(0, covered ? left : width);
      if (!covered) continue;
      sample_row(&blended[recipe_.bgr ? channels_ - 1 - channel : channel], columns, table,
                 out + left * pixel_stride, pixel_stride);
      pad(left + std::ssize(columns), width);
    }
  }
}

}  // namespace ferrule
