#include "vision/preprocessor.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "vision/normalization.h"
#include "vision/resizer.h"

namespace ferrule {
namespace {

constexpr int kLevels = 256;

/// Stores the entry in `table` of one channel of each pixel.
template <int kStride, class T>
void encode_channel(const uint8_t* channel, int64_t pixels, const T* table, T* out) {
#pragma GCC unroll 4
  for (int64_t x = 0; x < pixels; ++x) out[x * kStride] = table[channel[x * Image::kChannels]];
}

/// Likewise of each pixel's BT.601 luma.
template <class T>
void encode_luma(std::span<const uint8_t> rgb, const T* table, T* out) {
  for (size_t i = 0; i < rgb.size(); i += Image::kChannels) {
    *out++ = table[(299 * rgb[i] + 587 * rgb[i + 1] + 114 * rgb[i + 2] + 500) / 1000];
  }
}

/// What the tables add to every level, modulo 256, if that is all that they do.
std::optional<uint8_t> common_shift(const Tensor& tables) {
  if (!is_byte(tables.dtype())) return {};
  const auto entries = tables.values<uint8_t>();
  for (size_t i = 0; i < entries.size(); ++i) {
    if (entries[i] != (entries[0] + i) % kLevels) return {};
  }
  return entries[0];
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
  if (!channels_first_ && !recipe_.bgr) shift_ = common_shift(tables_);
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
  Resizer resizer(image, framing, size_, recipe_.pad);
  const T* const tables = tables_.values<T>().data();
  T* const values = tensor_.values<T>().data();
  for (int64_t y = 0; y < height; ++y) {
    const std::span<const uint8_t> rgb = resizer.row(y);
    if (channels_ == 1) {
      encode_luma(rgb, tables, values + y * width);
    } else if (shift_) {
      std::ranges::transform(rgb, values + y * rgb.size(),
                             [shift = *shift_](uint8_t level) { return level + shift; });
    } else {
      for (int64_t channel = 0; channel < channels_; ++channel) {
        const uint8_t* source = &rgb[recipe_.bgr ? channels_ - 1 - channel : channel];
        const T* table = tables + channel * kLevels;
        if (channels_first_) {
          encode_channel<1>(source, width, table, values + (channel * height + y) * width);
        } else {
          encode_channel<Image::kChannels>(source, width, table, values + y * rgb.size() + channel);
        }
      }
    }
  }
}

}  // namespace ferrule
