#include "graph/tensor.h"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>

#include "graph/half.h"
#include "support/model.h"

namespace ferrule::testing {
namespace {

using ::testing::ElementsAre;

TEST(Tensor, QuantizesToNearestEvenAndSaturates) {
  const std::array reals{0.25, 0.75, -0.25, 1e9, -1e9, std::nan("")};
  EXPECT_THAT(Tensor::from_reals({quantized(0.5F, 3), {6}}, reals).integers(),
              ElementsAre(3, 5, 3, 127, -128, 3));
}

TEST(Tensor, TruncatesToPlainIntegers) {
  const std::array reals{1.9, -1.9, 1e30};
  EXPECT_THAT(Tensor::from_reals({{DType::kI64}, {3}}, reals).integers(),
              ElementsAre(1, -1, INT64_MAX));
}

TEST(Tensor, DequantizesPerChannel) {
  const Tensor tensor({{DType::kU8, {{1, 0.5F}, {0, 10}, 1}}, {2, 2, 2}});
  std::ranges::fill(tensor.values<uint8_t>(), 4);
  EXPECT_THAT(tensor.reals(), ElementsAre(4, 4, -3, -3, 4, 4, -3, -3));
}

TEST(Half, EveryNumberSurvivesARoundTripAndTiesGoToEven) {
  const auto value = [](int bits) {
    return static_cast<float>(std::bit_cast<Half>(static_cast<uint16_t>(bits)));
  };
  for (int bits = 0; bits < 0x7bff; ++bits) {
    ASSERT_EQ(Half(value(bits)).bits, bits);
    ASSERT_EQ(Half(-value(bits)).bits, bits | 0x8000);
    ASSERT_EQ(Half((value(bits) + value(bits + 1)) / 2).bits, bits + bits % 2);
  }
  EXPECT_EQ(value(0x3c00), 1);
  EXPECT_EQ(value(0x7bff), 65504);
  EXPECT_TRUE(std::isinf(static_cast<float>(Half(65520))));
  EXPECT_TRUE(std::isnan(static_cast<float>(Half(std::nanf("")))));
}

}  // namespace
}  // namespace ferrule::testing
