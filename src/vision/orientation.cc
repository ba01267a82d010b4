#include <libexif/exif-data.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "vision/codecs.h"

namespace ferrule {
namespace {

constexpr int kUpright = 1;

/// How to find an upright pixel in the stored image: swap x and y, then count from the far side.
struct Turn {
  bool swap;
  bool flip_x;
  bool flip_y;
};

/// By EXIF orientation, from kUpright.
constexpr std::array<Turn, 8> kTurns{{{false, false, false},
                                      {false, true, false},
                                      {false, true, true},
                                      {false, false, true},
                                      {true, false, false},
                                      {true, false, true},
                                      {true, true, true},
                                      {true, true, false}}};

int orientation_of(std::span<const uint8_t> exif) {
  std::vector<uint8_t> block(kExifPrefix.begin(), kExifPrefix.end());
  block.insert(block.end(), exif.begin(), exif.end());
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(block.data(), block.size()), exif_data_unref);
  if (!data) return kUpright;
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return kUpright;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

}  // namespace

Image upright(Image image, std::span<const uint8_t> exif) {
  const int orientation = exif.empty() ? kUpright : orientation_of(exif);
  if (orientation <= kUpright || orientation > std::ssize(kTurns)) return image;

  const Turn turn = kTurns[orientation - kUpright];
  const auto [width, height] = image.size();
  Image result(turn.swap ? ImageSize{height, width} : image.size());
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      std::copy_n(image.pixel(turn.flip_x ? width - 1 - x : x, turn.flip_y ? height - 1 - y : y),
                  Image::kChannels, turn.swap ? result.pixel(y, x) : result.pixel(x, y));
    }
  }
  return result;
}

}  // namespace ferrule
