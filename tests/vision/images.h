#pragma once

#include <algorithm>
#include <array>
#include <random>

#include "vision/image.h"

namespace ferrule {

inline Image noise_image(ImageSize size, std::mt19937& random) {
  Image image(size);
  std::generate_n(image.pixel(0, 0), size.width * size.height * Image::kChannels, std::ref(random));
  return image;
}

inline Image plain_image(ImageSize size, std::array<uint8_t, 3> colour) {
  Image image(size);
  for (int64_t i = 0; i < size.width * size.height; ++i) {
    std::ranges::copy(colour, image.pixel(i % size.width, i / size.width));
  }
  return image;
}

}  // namespace ferrule
