#include <stb_image.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "vision/codecs.h"

namespace ferrule {
namespace {

/// stb takes zeros for whatever lies past the end of a file. Feeding it by callbacks shows when.
struct BmpStream {
  static BmpStream& of(void* context) { return *static_cast<BmpStream*>(context); }

  std::span<const uint8_t> take(int count) {
    const auto taken = rest.first(std::min<size_t>(count, rest.size()));
    rest = rest.subspan(taken.size());
    return taken;
  }

  std::span<const uint8_t> rest;
  bool overrun = false;
};

constexpr stbi_io_callbacks kCallbacks{
    .read =
        [](void* context, char* destination, int count) {
          BmpStream& stream = BmpStream::of(context);
          stream.overrun |= stream.rest.empty();
          return static_cast<int>(std::ranges::copy(stream.take(count), destination).out -
                                  destination);
        },
    .skip = [](void* context, int count) { BmpStream::of(context).take(count); },
    .eof = [](void* context) { return static_cast<int>(BmpStream::of(context).rest.empty()); }};

}  // namespace

Image decode_bmp(std::span<const uint8_t> file) {
  int width = 0;
  int height = 0;
  BmpStream stream{file};
  require(stbi_info_from_callbacks(&kCallbacks, &stream, &width, &height, nullptr) != 0,
          "cannot decode the BMP: it is compressed, or its header is damaged");
  Image image({width, std::abs(int64_t{height})});  // Negative if the rows run from the top.

  stream = {file};
  const std::unique_ptr<uint8_t, decltype(&stbi_image_free)> pixels(
      stbi_load_from_callbacks(&kCallbacks, &stream, &width, &height, nullptr, Image::kChannels),
      stbi_image_free);
  require(pixels && !stream.overrun, "cannot decode the BMP: {}",
          stream.overrun ? kTruncatedImage : stbi_failure_reason());
  std::copy_n(pixels.get(), image.size().width * image.size().height * Image::kChannels,
              image.pixel(0, 0));
  return image;
}

}  // namespace ferrule
