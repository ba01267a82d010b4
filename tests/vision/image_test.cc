#include "vision/image.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "vision/draw.h"
#include "vision/images.h"

namespace ferrule {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::array kFormats{ImageFormat::kJpeg, ImageFormat::kPng, ImageFormat::kBmp};

TEST(Image, LosslessFormatsSurviveTheRoundTrip) {
  std::mt19937 random(1);
  for (int64_t width = 1; width <= 40; ++width) {
    const Image image = noise_image({width, 1 + width % 7}, random);
    EXPECT_EQ(decode_image(encode_image(image, ImageFormat::kPng)), image);
    EXPECT_EQ(decode_image(encode_image(image, ImageFormat::kBmp)), image);
  }
}

TEST(Image, RefusesEveryTruncation) {
  std::mt19937 random(2);
  for (const ImageFormat format : kFormats) {
    const std::vector<std::byte> file = encode_image(noise_image({12, 9}, random), format);
    // A JPEG's last two bytes only mark its end.
    const size_t needed = file.size() - (format == ImageFormat::kJpeg ? 2 : 0);
    for (size_t size = 0; size < needed; ++size) {
      EXPECT_THROW(decode_image(std::vector(file.begin(), file.begin() + size)), Error) << size;
    }
  }
}

TEST(Image, DamageGivesAnImageOrAnError) {
  std::mt19937 random(3);
  for (const ImageFormat format : kFormats) {
    const std::vector<std::byte> whole = encode_image(noise_image({8, 8}, random), format);
    int refused = 0;
    for (size_t position = 0; position < whole.size(); ++position) {
      std::vector<std::byte> file = whole;
      file[position] ^= static_cast<std::byte>(1 << random() % 8);
      try {
        decode_image(file);
      } catch (const Error&) {
        ++refused;
      }
    }
    EXPECT_GT(refused, 0);
  }
}

TEST(Mask, RefusesEveryTruncation) {
  const std::vector<std::byte> whole =
      encode_image(plain_image({5, 3}, {7, 7, 7}), ImageFormat::kPng);
  EXPECT_EQ(decode_mask(whole).classes, std::vector<uint8_t>(15, 7));
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(decode_mask(std::vector(whole.begin(), whole.begin() + size)), Error) << size;
  }
}

TEST(Image, RefusesSizesPastTheLimits) {
  EXPECT_THAT([] { Image({20000, 20000}); }, ThrowsMessage<Error>(HasSubstr("over the limit")));
  EXPECT_THAT([] { Image({65536, 1}); }, ThrowsMessage<Error>(HasSubstr("over the limit")));
  EXPECT_THROW(Image({0, 5}), Error);
}

TEST(Image, TellsFormatsByExtensionInAnyCase) {
  EXPECT_EQ(image_format_of("a.b/c.JPEG"), ImageFormat::kJpeg);
  EXPECT_EQ(image_format_of("c.Png"), ImageFormat::kPng);
  EXPECT_EQ(image_format_of("png"), std::nullopt);
}

TEST(Draw, OutlinesABoxAndCaptionsItAbove) {
  Image image({200, 100});
  draw_findings(image, {.predictions = {{0, 0.9F, BoundingBox{20, 40, 120, 90}, "cat"}}});
  const auto painted = [&](int x, int y) { return *image.pixel(x, y) != 0; };
  EXPECT_TRUE(painted(20, 60) && painted(119, 60) && painted(100, 40) && painted(100, 89));
  EXPECT_FALSE(painted(19, 60) || painted(120, 60) || painted(100, 90) || painted(70, 60));
  EXPECT_GT(std::count(image.pixel(0, 28), image.pixel(0, 40), 255), 100) << "white lettering";
}

TEST(Draw, ClipsAnyLabelToAnyImage) {
  Image image({3, 2});
  const std::string label = "猫\n\xff" + std::string(500, '#');
  draw_findings(image, {.predictions = {{7, 1, BoundingBox{0, 0, 3, 2}, label},
                                        {999, 0.5F, std::nullopt, label}}});
  EXPECT_NE(image, Image({3, 2}));
}

}  // namespace
}  // namespace ferrule
