#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "vision/image.h"

namespace ferrule {

/// The class of each pixel of an image, in dense rows.
struct ClassMask {
  /// In annotations, a pixel that is not judged. Classes lie below it.
  static constexpr uint8_t kIgnored = 255;

  ImageSize size;
  std::vector<uint8_t> classes;
};

/// Reads a PNG file's palette indices or grey levels as they are stored. Errors give the cause.
ClassMask decode_mask(std::span<const std::byte> file);

}  // namespace ferrule
