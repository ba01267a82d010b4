#include "vision/resizer.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace ferrule {
namespace {

/// Weights have 11 bits as in OpenCV, whose resize most models were trained behind.
constexpr int kWholeWeight = 1 << 11;

/// The three channels of a pixel, and one value to spare.
using IntPixel = int32_t __attribute__((vector_size(16)));
using FloatPixel = float __attribute__((vector_size(16)));

FloatPixel load_pixel(const int32_t* row, int64_t x) {
  IntPixel pixel;
  std::memcpy(&pixel, row + x * Image::kChannels, sizeof pixel);
  return __builtin_convertvector(pixel, FloatPixel);
}

}  // namespace

Resizer::Resizer(const Image& image, const Framing& framing, ImageSize size, uint8_t pad)
    : image_(image),
      same_size_(image.size() == ImageSize{framing.x.resized, framing.y.resized}),
      left_(std::max<int64_t>(framing.x.offset, 0)),
      top_(std::max<int64_t>(framing.y.offset, 0)),
      columns_(taps_along(framing.x, size.width)),
      rows_(taps_along(framing.y, size.height)),
      blended_(image.size().width * Image::kChannels + 1),
      levels_(columns_.size() * Image::kChannels + 1),
      padding_(size.width * Image::kChannels, pad),
      row_(padding_) {}

std::span<const uint8_t> Resizer::row(int64_t y) {
  if (y < top_ || y >= top_ + std::ssize(rows_) || columns_.empty()) return padding_;
  const Tap tap = rows_[y - top_];
  uint8_t* const covered = &row_[left_ * Image::kChannels];
  if (same_size_) {
    std::copy_n(image_.pixel(columns_.front().first, tap.first), columns_.size() * Image::kChannels,
                covered);
  } else {
    blend_down(tap);
    blend_across(covered);
  }
  return row_;
}

std::vector<Resizer::Tap> Resizer::taps_along(const AxisFraming& axis, int64_t extent) {
  const auto last = static_cast<int32_t>(axis.source - 1);
  std::vector<Tap> taps;
  for (int64_t i = std::max<int64_t>(axis.offset, 0);
       i < std::min(axis.offset + axis.resized, extent); ++i) {
    const double position = std::clamp<double>(axis.to_source(i + 0.5) - 0.5, 0, last);
    const auto first = static_cast<int32_t>(position);
    const auto weight = static_cast<float>(std::rint((position - first) * kWholeWeight));
    taps.push_back({first, std::min(first + 1, last), weight / kWholeWeight});
  }
  return taps;
}

/// Going down before across leaves this half of the work contiguous, and so vectorized.
void Resizer::blend_down(Tap tap) {
  const uint8_t* first = image_.pixel(0, tap.first);
  const uint8_t* second = image_.pixel(0, tap.second);
  const auto second_weight = static_cast<uint16_t>(tap.share * kWholeWeight);
  const auto first_weight = static_cast<uint16_t>(kWholeWeight - second_weight);
  const std::span blended = std::span(blended_).first(blended_.size() - 1);
  for (size_t i = 0; i < blended.size(); ++i) {
    blended[i] = first[i] * first_weight + second[i] * second_weight;
  }
}

void Resizer::blend_across(uint8_t* pixels) {
  const int32_t* blended = blended_.data();
  int32_t* next = levels_.data();
  for (const Tap& tap : columns_) {
    const FloatPixel first = load_pixel(blended, tap.first);
    const FloatPixel sum = first + (load_pixel(blended, tap.second) - first) * tap.share;
    const IntPixel rounded = __builtin_convertvector(sum * (1.0F / kWholeWeight) + 0.5F, IntPixel);
    std::memcpy(next, &rounded, sizeof rounded);
    next += Image::kChannels;
  }
  std::copy(levels_.data(), next, pixels);
}

}  // namespace ferrule
