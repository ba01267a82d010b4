#include "vision/decoder.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "base/error.h"
#include "vision/nms.h"

namespace ferrule {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Optional;
using testing::ThrowsMessage;
using Rows = std::vector<std::vector<double>>;

constexpr ImageSize kInput{128, 64};
constexpr int64_t kCells = 128 + 32 + 8;

/// A head of `candidates` that starts with `rows`, and is zero from there on.
Tensor head_of(const Rows& rows, bool by_columns = false, const Element& element = {},
               int64_t candidates = 100) {
  const int64_t fields = std::ssize(rows[0]);
  std::vector<double> values(candidates * fields);
  for_each_index({std::ssize(rows), fields}, [&](const Shape& at) {
    values[by_columns ? at[1] * candidates + at[0] : at[0] * fields + at[1]] = rows[at[0]][at[1]];
  });
  const Shape shape = by_columns ? Shape{1, fields, candidates} : Shape{1, candidates, fields};
  return Tensor::from_reals({element, shape}, values);
}

std::vector<Prediction> decode(const Recipe& recipe, const Tensor& output,
                               ImageSize image = kInput) {
  return Decoder(recipe, {&output.type(), 1}, kInput)
      .decode({&output, 1}, Framing(recipe, image, kInput))
      .predictions;
}

std::vector<Prediction> classify(const std::vector<double>& scores, const Labels& labels = {}) {
  return decode({.labels = labels}, Tensor::from_reals({{}, {1, std::ssize(scores)}}, scores));
}

auto detection(int64_t id, float score, BoundingBox box) {
  const auto near = [](float value) { return FloatNear(value, 1e-4F); };
  return FieldsAre(id, near(score),
                   Optional(FieldsAre(near(box.x1), near(box.y1), near(box.x2), near(box.y2))),
                   testing::_);
}

TEST(Decoder, ReadsNormalizedBoxesInEitherAxisOrderAndAnyType) {
  const Rows rows{{0.5, 0.5, 0.25, 0.5, 0.125, 0.75}, {0.25, 0.25, 0.125, 0.125, 0.25, 0}};
  for (const Element& element : {Element{DType::kF32}, Element{DType::kF16},
                                 Element{DType::kI8, Quantization::per_tensor(1.0F / 256, -128)},
                                 Element{DType::kU8, Quantization::per_tensor(1.0F / 128, 3)},
                                 Element{DType::kI16, Quantization::per_tensor(1.0F / 1024, 0)}}) {
    for (const bool by_columns : {false, true}) {
      EXPECT_THAT(decode({.head = HeadKind::kYoloV8}, head_of(rows, by_columns, element)),
                  ElementsAre(detection(1, 0.75F, {48, 16, 80, 48})));
    }
  }
}

TEST(Decoder, MultipliesByObjectness) {
  const Rows rows{{64, 32, 32, 32, 0.5, 0.2, 0.8}, {16, 16, 8, 8, 0.4, 0.4, 0}};
  for (const bool by_columns : {false, true}) {
    EXPECT_THAT(decode({.head = HeadKind::kYoloV5}, head_of(rows, by_columns)),
                ElementsAre(detection(1, 0.4F, {48, 16, 80, 48})));
  }
}

TEST(Decoder, JudgesUnitsByAllCandidatesUnlessTheRecipeStatesThem) {
  const Rows tiny{{1, 1, 1, 1, 0.9}};
  const auto in_pixels = ElementsAre(detection(0, 0.9F, {0.5F, 0.5F, 1.5F, 1.5F}));
  EXPECT_THAT(decode({.head = HeadKind::kYoloV8}, head_of({tiny[0], {100, 9, 5, 5, 0}})),
              in_pixels);
  EXPECT_THAT(decode({.head = HeadKind::kYoloV8, .boxes = BoxUnits::kPixels}, head_of(tiny)),
              in_pixels);
  EXPECT_THAT(decode({.head = HeadKind::kYoloV8}, head_of(tiny)),
              ElementsAre(detection(0, 0.9F, {64, 32, 128, 64})));
}

TEST(Decoder, PlacesYoloXBoxesOnTheirGrids) {
  Rows rows(kCells, std::vector<double>(6));
  rows[16 + 3] = {0.5, 0.5, 0, 0, 1, 0.9};                // Stride 8, row 1, column 3.
  rows[128 + 32 + 6] = {0, 0, std::log(2.0), 0, 0.5, 1};  // Stride 32, row 1, column 2.
  EXPECT_THAT(
      decode({.head = HeadKind::kYoloX}, head_of(rows, false, {}, kCells)),
      ElementsAre(detection(0, 0.9F, {24, 8, 32, 16}), detection(0, 0.5F, {32, 16, 96, 48})));
}

TEST(Decoder, UndoesTheLetterboxAndDropsWhatLiesInIt) {
  // The image covers x from 32 to 96, at a tenth of its size.
  const Rows rows{{90, 32, 20, 10, 0.9}, {10, 32, 10, 10, 0.95}, {NAN, 32, 10, 10, 0.95}};
  EXPECT_THAT(decode({.head = HeadKind::kYoloV8, .max_detections = 1}, head_of(rows), {640, 640}),
              ElementsAre(detection(0, 0.9F, {480, 270, 640, 370})));
}

TEST(Decoder, FindsNothingInScoresThatAreNaN) {
  EXPECT_THAT(
      decode({.head = HeadKind::kYoloV5}, head_of({{9, 9, 5, 5, NAN, 1}, {9, 9, 5, 5, 1, NAN}})),
      IsEmpty());
}

TEST(Decoder, NamesEightyClassesAfterCocoEvenAmongFewCandidates) {
  Rows rows{std::vector<double>(84)};
  rows[0][0] = rows[0][1] = rows[0][2] = rows[0][3] = rows[0][4 + 79] = 0.5;
  EXPECT_EQ(decode({.head = HeadKind::kYoloV8}, head_of(rows, true, {}, 10)).at(0).label,
            "toothbrush");
}

TEST(Decoder, RefusesOutputsOfAnotherKind) {
  const auto expect_refusal = [](const Recipe& recipe, const Shape& shape, const char* cause) {
    EXPECT_THAT(
        [&] {
          Decoder(recipe, std::vector<TensorType>{{{}, shape}}, kInput);
        },
        ThrowsMessage<Error>(HasSubstr(cause)));
  };
  expect_refusal({.head = HeadKind::kYoloV5}, {1, 84, kCells}, "yolov8 or yolox");
  expect_refusal({.head = HeadKind::kYoloV8}, {1, 3 * kCells, 85}, "output of yolov5");
  expect_refusal({.head = HeadKind::kYoloX}, {1, 3 * kCells, 85}, "168 candidates");
  expect_refusal({.head = HeadKind::kYoloV8}, {1, 64, 8, 16}, "not one matrix");
  expect_refusal({.head = HeadKind::kYoloV8}, {1, 4, 4}, "no room");
  expect_refusal({.head = HeadKind::kYoloV8, .labels = coco_labels()}, {1, 68, kCells},
                 "has 64 classes, but there are 80 labels");
  expect_refusal({}, {1, 84, kCells}, "not one row");
  EXPECT_THAT(
      [] {
        decode({.head = HeadKind::kYoloV8}, head_of({{9, 9, 5, 5, 312}}));
      },
      ThrowsMessage<Error>(HasSubstr("312 is no probability")));
}

TEST(Decoder, TakesAnUnusualHeadThatLabelsConfirm) {
  const Recipe recipe{.head = HeadKind::kYoloV5, .labels = {"dent"}};
  EXPECT_EQ(decode(recipe, head_of({{9, 9, 5, 5, 1, 1}}, false, {}, kCells)).at(0).label, "dent");
}

TEST(Classifier, AppliesSoftmaxToLogitsAlone) {
  EXPECT_FLOAT_EQ(classify({0.25, 0.75})[0].score, 0.75F);
  EXPECT_FLOAT_EQ(classify({0, std::log(4.0)})[0].score, 0.8F);
  EXPECT_FLOAT_EQ(classify({0.125, 0.125})[0].score, 0.5F);
  EXPECT_FLOAT_EQ(classify({5000, 0})[0].score, 1);
  std::vector<double> rounded(1000);  // The rest was too thinly spread for eight bits.
  rounded[7] = 0.25;
  EXPECT_FLOAT_EQ(classify(rounded)[0].score, 0.25F);
  EXPECT_THROW(classify({0, NAN}), Error);
}

TEST(Classifier, GivesTheBestFiveWithTiesInOrder) {
  std::vector<std::string> labels;
  for (const Prediction& p : classify({1, 5, 3, 5, 0, 2, 4})) labels.push_back(p.label);
  EXPECT_THAT(labels, ElementsAre("class 1", "class 3", "class 6", "class 2", "class 5"));
}

TEST(Nms, MeasuresOverlap) {
  EXPECT_FLOAT_EQ(iou({0, 0, 2, 2}, {1, 0, 3, 2}), 1.0F / 3);
  EXPECT_EQ(iou({0, 0, 1, 1}, {2, 2, 3, 3}), 0);
  EXPECT_EQ(iou({}, {}), 0);
}

TEST(Nms, KeepsExactlyThoseThatNoBetterSurvivorOfTheirClassOverlaps) {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> unit;
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<Prediction> candidates;
    for (int i = 0; i < 60; ++i) {
      const float x = unit(random);
      const float y = unit(random);
      candidates.push_back(
          {i % 3, unit(random), BoundingBox{x, y, x + 0.5F, y + unit(random)}, std::to_string(i)});
    }
    const float max_iou = unit(random);
    const std::vector<Prediction> kept = suppress_overlaps(candidates, max_iou, 60);
    EXPECT_TRUE(std::ranges::is_sorted(kept, std::greater{}, &Prediction::score));
    for (const Prediction& candidate : candidates) {
      const bool hidden = std::ranges::any_of(kept, [&](const Prediction& other) {
        return other.class_id == candidate.class_id && other.score > candidate.score &&
               iou(*other.box, *candidate.box) > max_iou;
      });
      ASSERT_EQ(std::ranges::count(kept, candidate.label, &Prediction::label), hidden ? 0 : 1);
    }
  }
}

}  // namespace
}  // namespace ferrule
