#include "vision/codecs.h"

// libjpeg's headers need <cstdio> before them, and come in this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

namespace ferrule {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;
/// Each scan of a progressive file passes over every pixel, however few bytes it has.
constexpr int kMaxScans = 500;

CodecTrap& trap_of(j_common_ptr jpeg) { return *static_cast<CodecTrap*>(jpeg->client_data); }

[[noreturn]] void on_error(j_common_ptr jpeg) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  jpeg->err->format_message(jpeg, message.data());
  trap_of(jpeg).spring(message.data());
}

/// libjpeg only warns where it makes pixels up. Its other warnings, such as for the stray bytes
/// that many cameras write, leave the picture whole.
void on_message(j_common_ptr jpeg, int /*level*/) {
  switch (jpeg->err->msg_code) {
    case JWRN_JPEG_EOF: trap_of(jpeg).spring(kTruncatedImage);
    case JWRN_HIT_MARKER:
    case JWRN_HUFF_BAD_CODE:
    case JWRN_MUST_RESYNC: on_error(jpeg);
    default: return;
  }
}

void on_progress(j_common_ptr jpeg) {
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > kMaxScans) {
    trap_of(jpeg).spring("it has too many scans");
  }
}

std::vector<uint8_t> exif_of(const jpeg_decompress_struct& jpeg) {
  for (const auto* marker = jpeg.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(kExifPrefix)) return {data.begin() + kExifPrefix.size(), data.end()};
  }
  return {};
}

/// JPEG files store inks inverted, with 255 for none.
void cmyk_to_rgb(std::span<const uint8_t> inks, uint8_t* rgb) {
  for (size_t i = 0; i < inks.size(); i += 4) {
    for (int c = 0; c < Image::kChannels; ++c) *rgb++ = (inks[i + c] * inks[i + 3] + 127) / 255;
  }
}

}  // namespace

Image decode_jpeg(std::span<const uint8_t> file) {
  CodecTrap trap("JPEG");
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{.progress_monitor = on_progress};
  jpeg_decompress_struct jpeg{.err = jpeg_std_error(&errors), .client_data = &trap};
  errors.error_exit = on_error;
  errors.emit_message = on_message;
  const std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> owner(
      &jpeg, jpeg_destroy_decompress);
  trap.guard([&] {
    jpeg_create_decompress(&jpeg);
    jpeg.progress = &progress;
    jpeg_mem_src(&jpeg, file.data(), file.size());
    jpeg_save_markers(&jpeg, kExifMarker, 0xffff);
    jpeg_read_header(&jpeg, TRUE);
  });

  Image image({jpeg.image_width, jpeg.image_height});
  const std::vector<uint8_t> exif = exif_of(jpeg);
  const bool cmyk = jpeg.out_color_space == JCS_CMYK;
  std::vector<uint8_t> inks(cmyk ? jpeg.image_width * 4 : 0);
  if (!cmyk) jpeg.out_color_space = JCS_RGB;
  trap.guard([&] {
    jpeg_start_decompress(&jpeg);
    for (int64_t y = 0; y < image.size().height; ++y) {
      uint8_t* row = cmyk ? inks.data() : image.pixel(0, y);
      jpeg_read_scanlines(&jpeg, &row, 1);
      if (cmyk) cmyk_to_rgb(inks, image.pixel(0, y));
    }
  });
  return upright(std::move(image), exif);
}

}  // namespace ferrule
