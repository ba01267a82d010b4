#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace ferrule {

inline constexpr int64_t kMaxImageSide = 65535;
inline constexpr int64_t kMaxImagePixels = int64_t{1} << 27;

struct ImageSize {
  int64_t width = 0;
  int64_t height = 0;

  bool operator==(const ImageSize&) const = default;
};

/// Throws if `size` is empty or past the limits above.
void require_within_limits(ImageSize size);

/// Dense rows of 8-bit RGB pixels.
class Image {
 public:
  static constexpr int kChannels = 3;

  /// Black. Throws unless `size` is within the limits.
  explicit Image(ImageSize size);

  ImageSize size() const { return size_; }
  uint8_t* pixel(int64_t x, int64_t y) { return &bytes_[(y * size_.width + x) * kChannels]; }
  const uint8_t* pixel(int64_t x, int64_t y) const {
    return &bytes_[(y * size_.width + x) * kChannels];
  }
  bool operator==(const Image&) const = default;

 private:
  ImageSize size_;
  std::vector<uint8_t> bytes_;
};

/// Decodes a JPEG, PNG or BMP file, told by its content, and turns it upright. Alpha and colour
/// profiles are ignored, as the usual training pipelines ignore them. Errors give the cause alone.
Image decode_image(std::span<const std::byte> file);

enum class ImageFormat : uint8_t { kJpeg, kPng, kBmp };

/// The format that the extension of `path` names, in any letter case.
std::optional<ImageFormat> image_format_of(const std::filesystem::path& path);

std::vector<std::byte> encode_image(const Image& image, ImageFormat format);

/// Whether `file` has the mark that encode_image leaves in a header.
bool is_our_image(std::string_view file);

}  // namespace ferrule
