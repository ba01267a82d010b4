#include "backends/cpu/view.h"

#include <gtest/gtest.h>

namespace ferrule::cpu {
namespace {

View byte_planes(const Shape& shape) { return View::of(0, shape, 1, Layout::planes(DType::kI8)); }

TEST(View, PlanesAreAnOddNumberOfCacheLinesApart) {
  EXPECT_EQ(byte_planes({1, 160, 160, 32}).strides[3], 1601 * 64);
  EXPECT_EQ(byte_planes({1, 160, 160, 32}).layout(), Layout::planes(DType::kI8));
  EXPECT_EQ(byte_planes({1, 1, 1, 32}).strides[3], 4);
}

TEST(View, SlicesKeepWholeGroups) {
  const View view = byte_planes({1, 8, 8, 16});
  const auto channels = [&](Range range) {
    return view.sliced(Slice::along(view.shape, 3, range));
  };
  EXPECT_EQ(channels({8, 6}).value().offset, 2 * view.strides[3]);
  EXPECT_EQ(channels({5, 2}).value().strides[3], 1);
  EXPECT_FALSE(channels({2, 8}));
}

TEST(View, ReshapesThatKeepTheMemoryOrderAreFree) {
  const View view = byte_planes({1, 8, 8, 64});
  EXPECT_EQ(view.reshaped({64, 64}).value().strides, (Shape{4, view.strides[3]}));
  EXPECT_EQ(view.reshaped({64, 4, 16}).value().blocking, (Blocking{2, 4}));
  EXPECT_FALSE(view.reshaped({64, 32, 2}));
  EXPECT_FALSE(view.reshaped({8, 512}));
}

}  // namespace
}  // namespace ferrule::cpu
