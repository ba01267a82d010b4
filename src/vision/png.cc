#include <png.h>

#include <algorithm>
#include <new>
#include <utility>
#include <vector>

#include "vision/codecs.h"
#include "vision/mask.h"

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

// libpng's simplified interface would be shorter, but it changes the values by the file's gamma.
class PngReader {
 public:
  explicit PngReader(std::span<const uint8_t> file) : rest_(file) {
    if (info() == nullptr) throw std::bad_alloc();
    png_set_read_fn(png(), &rest_, on_read);
    trap_.guard([&] { png_read_info(png(), info()); });
  }

  png_structp png() const { return handles_.png; }
  png_infop info() const { return handles_.info; }
  ImageSize size() const {
    return {png_get_image_width(png(), info()), png_get_image_height(png(), info())};
  }

  /// Fills dense rows at `pixels`, without alpha, and with the conversions that `set_up` asks for.
  void read(uint8_t* pixels, void (*set_up)(png_structp)) {
    trap_.guard([&] {
      set_up(png());
      png_set_strip_alpha(png());
      const int passes = png_set_interlace_handling(png());
      png_read_update_info(png(), info());
      for (int pass = 0; pass < passes; ++pass) {
        for (int64_t y = 0; y < size().height; ++y) {
          png_read_row(png(), pixels + y * png_get_rowbytes(png(), info()), nullptr);
        }
      }
      png_read_end(png(), info());
    });
  }

 private:
  struct Handles {
    ~Handles() { png_destroy_read_struct(&png, &info, nullptr); }

    png_structp png;
    png_infop info = png_create_info_struct(png);
  };

  std::span<const uint8_t> rest_;
  CodecTrap trap_{"PNG"};
  Handles handles_{png_create_read_struct(PNG_LIBPNG_VER_STRING, &trap_, on_error, on_warning)};
};

}  // namespace

Image decode_png(std::span<const uint8_t> file) {
  PngReader reader(file);
  Image image(reader.size());
  reader.read(image.pixel(0, 0), [](png_structp png) {
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_gray_to_rgb(png);
  });

  png_uint_32 exif_size = 0;
  png_bytep exif = nullptr;
  png_get_eXIf_1(reader.png(), reader.info(), &exif_size, &exif);
  return upright(std::move(image), {exif, exif_size});
}

ClassMask decode_mask(std::span<const std::byte> file) {
  PngReader reader({reinterpret_cast<const uint8_t*>(file.data()), file.size()});
  ClassMask mask{reader.size()};
  require_within_limits(mask.size);
  const int64_t channels = png_get_channels(reader.png(), reader.info()) >= 3 ? 3 : 1;
  const int64_t sample = png_get_bit_depth(reader.png(), reader.info()) == 16 ? 2 : 1;
  mask.classes.resize(mask.size.width * mask.size.height);
  std::vector<uint8_t> stored(mask.classes.size() * channels * sample);
  reader.read(stored.data(), [](png_structp png) { png_set_packing(png); });

  const uint8_t* next = stored.data();
  for (uint8_t& id : mask.classes) {
    id = next[sample - 1];
    for (int64_t c = 0; c < channels; ++c, next += sample) {
      if (next[sample - 1] != id) fail("has colours; a mask needs a palette, or classes as greys");
      if (sample == 2 && next[0] != 0) fail("has classes above {}", ClassMask::kIgnored);
    }
  }
  return mask;
}

}  // namespace ferrule
