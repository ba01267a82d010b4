#include <png.h>

#include <algorithm>
#include <new>
#include <utility>

#include "vision/codecs.h"

namespace ferrule {
namespace {

void on_error(png_structp png, png_const_charp message) {
  static_cast<CodecTrap*>(png_get_error_ptr(png))->spring(message);
}

void on_warning(png_structp /*png*/, png_const_charp /*message*/) {}

void on_read(png_structp png, png_bytep destination, size_t count) {
  auto& rest = *static_cast<std::span<const uint8_t>*>(png_get_io_ptr(png));
  if (count > rest.size()) png_error(png, kTruncatedImage);
  std::copy_n(rest.begin(), count, destination);
  rest = rest.subspan(count);
}

struct PngReader {
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png;
  png_infop info = png_create_info_struct(png);
};

}  // namespace

// libpng's simplified interface would be shorter, but it changes the values by the file's gamma.
Image decode_png(std::span<const uint8_t> file) {
  CodecTrap trap("PNG");
  const PngReader reader{
      png_create_read_struct(PNG_LIBPNG_VER_STRING, &trap, on_error, on_warning)};
  png_structp png = reader.png;
  png_infop info = reader.info;
  if (info == nullptr) throw std::bad_alloc();
  png_set_read_fn(png, &file, on_read);
  trap.guard([&] { png_read_info(png, info); });

  Image image({png_get_image_width(png, info), png_get_image_height(png, info)});
  trap.guard([&] {
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t y = 0; y < image.size().height; ++y) {
        png_read_row(png, image.pixel(0, y), nullptr);
      }
    }
    png_read_end(png, info);
  });

  png_uint_32 exif_size = 0;
  png_bytep exif = nullptr;
  png_get_eXIf_1(png, info, &exif_size, &exif);
  return upright(std::move(image), {exif, exif_size});
}

}  // namespace ferrule
