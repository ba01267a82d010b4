#include "vision/preset.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "vision/labels.h"

namespace ferrule {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Optional;
using testing::ThrowsMessage;
using namespace std::string_literals;

constexpr const char* kRequired = "version = 1\ndecoder = 'yolov8'\nresize = 'stretch'\n";

TEST(Preset, ReadsEveryKey) {
  const Recipe recipe = parse_preset(R"(
    version = 1
    decoder = "yolov5"
    resize = "letterbox-top-left"
    pad = 0
    crop = 1
    channels = "bgr"
    scale = 1
    mean = [104, 117.5, 123]
    std = 2
    boxes = "pixels"
    conf = 0.5
    iou = 0.75
    max_detections = 7
    labels = ["cat", "dog"])");
  EXPECT_THAT(recipe,
              testing::FieldsAre(HeadKind::kYoloV5, ImageFit::kLetterboxTopLeft, 0, 1, true,
                                 PixelNormalization{1, {104, 117.5, 123}, {2, 2, 2}},
                                 BoxUnits::kPixels, 0.5F, 0.75F, 7, ElementsAre("cat", "dog")));
}

TEST(Preset, ScalesToTheUnitRangeByDefault) {
  EXPECT_DOUBLE_EQ((*parse_preset(kRequired).normalization)(255, 0), 1);
}

TEST(Preset, NamesTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"maen = 0.5", "line 4: 'maen': unknown key; the keys are version, decoder"},
      {"channels = 'RGBA'", "'channels': must be one of rgb, bgr"},
      {"pad = 256", "must be an integer from 0 to 255"},
      {"pad = 1.5", "must be an integer"},
      {"pad = true", "must be an integer"},
      {"conf = '0.5'", "must be a number from 0 to 1"},
      {"conf = nan", "must be a number"},
      {"std = [1, 0, 1]", "'std': must be a number"},
      {"mean = [0.5, 0.5]", "a list of three"},
      {"mean = [123.7, 116.3, 103.5]", "'mean' is above every pixel"},
      {"labels = 'names.txt'", "a list of names"},
      {"labels = ['a', 2]", "a list of names"},
      {"scale = 1/255", "line 4: "}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { parse_preset(kRequired + bad.first); },
                ThrowsMessage<Error>(HasSubstr(bad.second)));
  }
}

TEST(Preset, NeedsItsVersionDecoderAndResize) {
  EXPECT_THAT([] { parse_preset(""); }, ThrowsMessage<Error>(HasSubstr("version = 1")));
  EXPECT_THAT([] { parse_preset("version = 2\nnew_key = 1"); },
              ThrowsMessage<Error>(HasSubstr("version = 1")));
  EXPECT_THAT([] { parse_preset("version = 1\ndecoder = 'yolox'"); },
              ThrowsMessage<Error>(HasSubstr("'resize' is missing")));
}

TEST(Labels, ReadTheSameHoweverTheyWereSaved) {
  for (const char* text : {"cat\nhot dog",
                           "\xef\xbb\xbf"
                           "cat\r\nhot dog\r\n",
                           "cat\rhot dog\r", "\n cat\t\n \nhot dog \n\n"}) {
    EXPECT_THAT(fit_labels(parse_labels(text), 2), Optional(ElementsAre("cat", "hot dog")));
  }
}

TEST(Labels, KeepBlankLinesThatStandForClasses) {
  EXPECT_THAT(fit_labels(parse_labels("a\r\n\r\nc\r\n\r\n"), 3),
              Optional(ElementsAre("a", "", "c")));
  EXPECT_EQ(fit_labels(parse_labels("a\nb\n\n"), 3), std::nullopt);
}

TEST(Labels, GainOrLoseImageNetsBackgroundAlone) {
  Labels names(1000, "other");
  names[0] = "tench";
  const Labels with_background = fit_labels(names, 1001).value();
  EXPECT_EQ(with_background[1], "tench");
  EXPECT_EQ(fit_labels(with_background, 1000), names);
  EXPECT_EQ(fit_labels(coco_labels(), 81), std::nullopt);
}

TEST(Labels, RefuseUtf16AndEmptyFiles) {
  EXPECT_THAT(
      [] {
        parse_labels(
            "\xff\xfe"
            "a\0"s);
      },
      ThrowsMessage<Error>(HasSubstr("UTF-8")));
  EXPECT_THAT([] { parse_labels(" \n"); }, ThrowsMessage<Error>(HasSubstr("no labels")));
}

}  // namespace
}  // namespace ferrule
