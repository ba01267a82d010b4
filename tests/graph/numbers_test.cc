#include "ops/numbers.h"

#include <gmock/gmock.h>

#include <cstdint>

#include "ops/nms.h"

// Cases that other runtimes cannot vouch for, because they trap or leave them undefined.

namespace ferrule {
namespace {

using enum BinaryKind;

TEST(Integers, DivisionNeverTraps) {
  for (const BinaryKind kind : {kDiv, kFloorDiv, kFloorMod, kRemainder}) {
    EXPECT_EQ(combine(kind, int64_t{7}, int64_t{0}), 0);
    EXPECT_EQ(combine(kind, INT64_MIN, int64_t{-1}),
              kind == kDiv || kind == kFloorDiv ? INT64_MIN : 0);
  }
  EXPECT_EQ(combine(kDiv, UINT64_MAX - 1, UINT64_MAX), 0U);
}

TEST(Integers, PowersWrapAndTakeNoTime) {
  EXPECT_EQ(combine(kPow, int64_t{3}, int64_t{39}), 4052555153018976267);
  EXPECT_EQ(combine(kPow, int64_t{2}, INT64_MAX), 0);
  EXPECT_EQ(combine(kPow, int64_t{-1}, INT64_MIN + 1), -1);
  EXPECT_EQ(combine(kPow, int64_t{5}, int64_t{-1}), 0);
}

TEST(Suppression, KeepsTheOrderOfEqualsAndSkipsNaN) {
  const std::vector<float> boxes{0, 0, 1, 1, 1, 1, 0, 0, 5, 5, 6, 6, 8, 8, 9, 9};
  const std::vector<float> scores{1, 1, std::numeric_limits<float>::quiet_NaN(), 2};
  EXPECT_THAT(suppress(boxes, scores.data(), 1, {.max_iou = 0.5F, .limit = 9}),
              ::testing::ElementsAre(3, 0));
}

}  // namespace
}  // namespace ferrule
