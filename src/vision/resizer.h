#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "vision/framing.h"
#include "vision/image.h"

namespace ferrule {

/// Makes the rows of a framed image, by bilinear interpolation.
class Resizer {
 public:
  /// `image` must outlive it. What the image does not cover of `size` is `pad` in each channel.
  Resizer(const Image& image, const Framing& framing, ImageSize size, uint8_t pad);

  /// RGB pixels, until the next call.
  std::span<const uint8_t> row(int64_t y);

 private:
  /// The two source pixels that one of the result lies between.
  struct Tap {
    int32_t first;
    int32_t second;
    float share;  ///< Of the second.
  };

  /// A tap for each pixel that the image covers, along an axis of `extent` pixels. The first is for
  /// pixel max(axis.offset, 0).
  static std::vector<Tap> taps_along(const AxisFraming& axis, int64_t extent);

  void blend_down(Tap tap);
  void blend_across(uint8_t* pixels);

  const Image& image_;
  bool same_size_;
  int64_t left_;
  int64_t top_;
  std::vector<Tap> columns_;
  std::vector<Tap> rows_;
  std::vector<int32_t> blended_;  ///< A source row between two others, in fixed point.
  std::vector<int32_t> levels_;   ///< The pixels that are taken from it.
  std::vector<uint8_t> padding_;
  std::vector<uint8_t> row_;
};

}  // namespace ferrule
