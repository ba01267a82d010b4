#include "vision/image.h"

#include <stb_image_write.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "base/error.h"
#include "vision/codecs.h"
#include "vision/folder.h"

namespace ferrule {
namespace {

using namespace std::string_view_literals;

/// How a file says that Ferrule wrote it: `bytes` at `offset`, in place of `replaced` others.
struct Watermark {
  size_t offset;
  size_t replaced;
  std::string_view bytes;
};

/// By ImageFormat: a comment after the JFIF header, a text chunk with its CRC after IHDR, and the
/// header's reserved words.
constexpr std::array<Watermark, 3> kWatermarks{
    {{20, 0, "\xff\xfe\0\tFerrule"sv},
     {33, 0, "\0\0\0\x10tEXtSoftware\0Ferrule\x2e\x62\xa7\xcb"sv},
     {6, 4, "Frrl"}}};

}  // namespace

void require_within_limits(ImageSize size) {
  const auto [width, height] = size;
  require(width > 0 && height > 0, "{}x{} pixels make no image", width, height);
  require(std::max(width, height) <= kMaxImageSide && width * height <= kMaxImagePixels,
          "{}x{} pixels are over the limit of {} in all and {} a side", width, height,
          kMaxImagePixels, kMaxImageSide);
}

Image::Image(ImageSize size) : size_(size) {
  require_within_limits(size);
  bytes_.resize(size.width * size.height * kChannels);
}

Image decode_image(std::span<const std::byte> file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  const std::span bytes(reinterpret_cast<const uint8_t*>(file.data()), file.size());
  if (text.starts_with("\xff\xd8")) return decode_jpeg(bytes);
  if (text.starts_with("\x89PNG")) return decode_png(bytes);
  if (text.starts_with("BM")) return decode_bmp(bytes);
  require(!file.empty(), "is empty");
  fail("is not a JPEG, PNG or BMP image");
}

std::optional<ImageFormat> image_format_of(const std::filesystem::path& path) {
  const std::string extension = extension_of(path);
  if (extension == ".jpg" || extension == ".jpeg" || extension == ".jfif")
    return ImageFormat::kJpeg;
  if (extension == ".png") return ImageFormat::kPng;
  if (extension == ".bmp") return ImageFormat::kBmp;
  return std::nullopt;
}

std::vector<std::byte> encode_image(const Image& image, ImageFormat format) {
  constexpr int kJpegQuality = 92;  // Above 90, stb keeps colour at full resolution.
  std::vector<std::byte> file;
  const auto append = [](void* context, void* data, int size) {
    auto& bytes = *static_cast<std::vector<std::byte>*>(context);
    bytes.insert(bytes.end(), static_cast<std::byte*>(data), static_cast<std::byte*>(data) + size);
  };
  const auto encode = [&](auto writer, auto... options) {
    require(writer(append, &file, image.size().width, image.size().height, Image::kChannels,
                   image.pixel(0, 0), options...) != 0,
            "cannot encode the image");
  };
  switch (format) {
    case ImageFormat::kJpeg: encode(stbi_write_jpg_to_func, kJpegQuality); break;
    case ImageFormat::kPng: encode(stbi_write_png_to_func, /*stride, if not dense=*/0); break;
    case ImageFormat::kBmp: encode(stbi_write_bmp_to_func); break;
  }
  const Watermark& mark = kWatermarks[static_cast<int>(format)];
  const auto bytes = std::as_bytes(std::span(mark.bytes));
  const auto place = file.begin() + mark.offset;
  file.insert(file.erase(place, place + mark.replaced), bytes.begin(), bytes.end());
  return file;
}

bool is_our_image(std::string_view file) {
  return std::ranges::any_of(kWatermarks, [&](const Watermark& mark) {
    return file.size() > mark.offset && file.substr(mark.offset).starts_with(mark.bytes);
  });
}

}  // namespace ferrule
