#pragma once

#include <array>
#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <span>
#include <string_view>

#include "base/error.h"
#include "vision/image.h"

namespace ferrule {

Image decode_jpeg(std::span<const uint8_t> file);
Image decode_png(std::span<const uint8_t> file);
Image decode_bmp(std::span<const uint8_t> file);

/// Undoes the orientation that `exif`, a TIFF header and what follows it, records. Data that is
/// empty or damaged leaves the image as it is.
Image upright(Image image, std::span<const uint8_t> exif);

inline constexpr std::string_view kExifPrefix("Exif\0\0", 6);
inline constexpr const char* kTruncatedImage = "the file is truncated";

/// Turns the failures of a C library into Errors, since exceptions may not cross its frames.
class CodecTrap {
 public:
  explicit CodecTrap(std::string_view format) : format_(format) {}

  /// Runs `calls`, which must hold nothing that has a destructor.
  template <class Calls>
  void guard(Calls calls) {
    if (setjmp(landing_) != 0) fail("cannot decode the {}: {}", format_, cause_.data());
    calls();
  }

  /// Ends the current `guard`, from one of the library's callbacks.
  [[noreturn]] void spring(const char* cause) {
    std::snprintf(cause_.data(), cause_.size(), "%s", cause);
    std::longjmp(landing_, 1);
  }

 private:
  std::string_view format_;
  std::jmp_buf landing_{};
  std::array<char, 256> cause_{};
};

}  // namespace ferrule
