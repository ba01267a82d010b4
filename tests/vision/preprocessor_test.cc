#include "vision/preprocessor.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/error.h"
#include "vision/images.h"
#include "vision/normalization.h"
#include "vision/preset.h"

namespace ferrule {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;

Element quantized(DType dtype, float scale, int32_t zero_point) {
  return {dtype, Quantization::per_tensor(scale, zero_point)};
}

/// What the model sees of one pixel.
std::vector<double> values_for(const Recipe& recipe, const Element& element,
                               std::array<uint8_t, 3> colour, const Shape& shape = {1, 1, 1, 3}) {
  Preprocessor preprocessor(recipe, {element, shape});
  preprocessor.load(plain_image({4, 4}, colour));
  return preprocessor.tensor().reals();
}

/// Bilinear interpolation by its definition, with pixel centres at halves and the edges repeated.
double interpolate(const Image& image, double x, double y, int channel) {
  const auto weight = [](double position, int64_t index, int64_t extent) {
    return std::max(1 - std::abs(std::clamp<double>(position - 0.5, 0, extent - 1) - index), 0.0);
  };
  const auto [width, height] = image.size();
  double sum = 0;
  for (int64_t row = 0; row < height; ++row) {
    const double row_weight = weight(y, row, height);
    for (int64_t column = 0; column < width && row_weight > 0; ++column) {
      sum += row_weight * weight(x, column, width) * image.pixel(column, row)[channel];
    }
  }
  return sum;
}

TEST(Framing, PlacesAWideImageByEachFit) {
  const auto frame = [](ImageFit fit) { return Framing({.fit = fit}, {1280, 720}, {224, 224}); };
  EXPECT_THAT(frame(ImageFit::kLetterbox).x, FieldsAre(1280, 224, 0));
  EXPECT_THAT(frame(ImageFit::kLetterbox).y, FieldsAre(720, 126, 49));
  EXPECT_THAT(frame(ImageFit::kLetterboxTopLeft).y, FieldsAre(720, 126, 0));
  EXPECT_THAT(frame(ImageFit::kStretch).y, FieldsAre(720, 224, 0));
  EXPECT_THAT(frame(ImageFit::kCenterCrop).x, FieldsAre(1280, 455, -115));
  EXPECT_THAT(frame(ImageFit::kCenterCrop).y, FieldsAre(720, 256, -16));
}

TEST(Framing, KeepsAPixelOfTheThinnestImage) {
  EXPECT_THAT(Framing({}, {60000, 1}, {64, 64}).y, FieldsAre(1, 1, 31));
}

TEST(Preprocessor, MatchesBilinearInterpolationForAnySizeFitAndLayout) {
  std::mt19937 random(1);
  const auto extent = [&](int64_t least) { return least + static_cast<int64_t>(random() % 24); };
  for (int trial = 0; trial < 160; ++trial) {
    const Recipe recipe{.fit = static_cast<ImageFit>(trial % 4),
                        .pad = static_cast<uint8_t>(random()),
                        .bgr = trial / 4 % 2 == 1,
                        .normalization = kRawPixels};
    const bool planar = trial / 8 % 2 == 1;
    const int64_t width = extent(4);
    const int64_t height = extent(4);
    const Shape shape = planar ? Shape{1, 3, height, width} : Shape{1, height, width, 3};
    const DType dtype = std::array{DType::kF32, DType::kF16, DType::kU8}[trial % 3];
    Preprocessor preprocessor(recipe, {{dtype}, shape});
    preprocessor.load(noise_image({width, height}, random));  // None of it may show through.
    // Every fifth is as wide as the input, so that most fits need not resize it.
    const Image image = noise_image({trial % 5 == 0 ? width : extent(1), extent(1)}, random);
    const Framing framing = preprocessor.load(image);

    std::vector<double> expected;
    for_each_index(shape, [&](const Shape& index) {
      const double x = framing.x.to_source(index[planar ? 3 : 2] + 0.5);
      const double y = framing.y.to_source(index[planar ? 2 : 1] + 0.5);
      const int channel = index[planar ? 1 : 3];
      const bool inside = x > 0 && x < image.size().width && y > 0 && y < image.size().height;
      expected.push_back(inside ? interpolate(image, x, y, recipe.bgr ? 2 - channel : channel)
                                : recipe.pad);
    });
    // Half a level from rounding the pixel, and half a step of the weight along each axis.
    ASSERT_THAT(preprocessor.tensor().reals(), Pointwise(DoubleNear(0.5 + 255.0 / 2048), expected))
        << "trial " << trial;
  }
}

TEST(Preprocessor, NormalizesInTheModelsChannelOrder) {
  const Recipe recipe{.bgr = true, .normalization = PixelNormalization{0.5, {1, 2, 3}, {1, 2, 4}}};
  EXPECT_THAT(values_for(recipe, {DType::kF32}, {22, 40, 60}), ElementsAre(29, 9, 2));
}

TEST(Preprocessor, QuantizesAsTheInputAsks) {
  EXPECT_THAT(values_for({}, quantized(DType::kI8, 1.0F / 255, -128), {0, 51, 255}),
              Pointwise(DoubleNear(1e-6), {0.0, 0.2, 1.0}));
}

TEST(Preprocessor, GivesPlainBytesThePixelsAndSaysSo) {
  EXPECT_THAT(values_for({}, {DType::kU8}, {0, 51, 255}), ElementsAre(0, 51, 255));
  EXPECT_THAT(values_for({}, {DType::kI8}, {0, 51, 255}), ElementsAre(-128, -77, 127));
  EXPECT_THAT(Preprocessor({}, {{DType::kU8}, {1, 8, 8, 3}}).note(), HasSubstr("[0, 255]"));
  EXPECT_EQ(Preprocessor({}, {{DType::kF32}, {1, 8, 8, 3}}).note(), "");
}

TEST(Preprocessor, GivesOneChannelTheLuma) {
  EXPECT_THAT(values_for({.bgr = true}, {DType::kU8}, {255, 0, 0}, {1, 1, 1, 1}), ElementsAre(76));
}

TEST(Preprocessor, NamesTheNormalizationThatItChoosesForImageNet) {
  const auto note = [](const Element& element, const Shape& shape = {1, 8, 8, 3}) {
    return Preprocessor(*builtin_preset("imagenet"), {element, shape}).note();
  };
  EXPECT_THAT(note({DType::kF32}, {1, 3, 8, 8}), HasSubstr("mean and std"));
  EXPECT_THAT(note({DType::kF32}), HasSubstr("[-1, 1]"));
  EXPECT_THAT(note({DType::kU8}), HasSubstr("[0, 255]"));
  EXPECT_THAT(note(quantized(DType::kU8, 2.0F / 255, 127)), HasSubstr("[-1, 1]"));
  EXPECT_THAT(note(quantized(DType::kI8, 1.0F / 255, -128)), HasSubstr("[0, 1]"));
  EXPECT_THAT(note(quantized(DType::kI8, 1, -128)), HasSubstr("[0, 255]"));
  EXPECT_THAT(note(quantized(DType::kI8, 0.0187F, -14)), HasSubstr("mean and std"));
}

TEST(Preprocessor, RefusesARecipeForAnotherRange) {
  EXPECT_THAT([] { values_for({}, quantized(DType::kI8, 1, -128), {}); },
              ThrowsMessage<Error>(HasSubstr("can tell only 2 apart")));
}

TEST(Preprocessor, RefusesInputsThatAreNoImage) {
  for (const Shape& shape : {Shape{1, 640}, Shape{2, 3, 8, 8}, Shape{1, 8, 8, 4}, Shape{1, 3, 0, 8},
                             Shape{1, 1, 3, 8, 8}}) {
    EXPECT_THAT([&] { values_for({}, {DType::kF32}, {}, shape); },
                ThrowsMessage<Error>(HasSubstr("is not one NCHW or NHWC image")));
  }
  EXPECT_THROW(values_for({}, {DType::kI64}, {}), Error);
}

}  // namespace
}  // namespace ferrule
