#include "ops/builder.h"

#include <gmock/gmock.h>

#include <numeric>

#include "base/error.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "support/model.h"

namespace ferrule::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(Builder, FoldsConstantsAndDropsWhatReachesNoOutput) {
  TestModel model;
  const NodeId x = model.input({3});
  const NodeId six = model.add(Binary{BinaryKind::kMul}, {model.scalar(2), model.scalar(3)});
  model.add(Unary{UnaryKind::kExp}, {x});
  const Graph graph = model.finish({model.add(Binary{BinaryKind::kAdd}, {x, six})});
  ASSERT_EQ(graph.size(), 3);
  EXPECT_EQ(graph[graph[2].inputs[1]].constant.value().reals(), std::vector{6.0});
  EXPECT_TRUE(graph.layers[0].folded);
  EXPECT_TRUE(graph.layers[1].folded);
  EXPECT_FALSE(graph.layers[2].folded);
}

TEST(Builder, MovesPerChannelQuantizationWithItsAxis) {
  TestModel model;
  const NodeId weights = model.constant({2, 3}, {DType::kI8, {{1, 2, 3}, {0, 0, 0}, 1}});
  EXPECT_EQ(model.type(model.add(Transpose{{1, 0}}, {weights})).quant().axis, 0);
  EXPECT_EQ(model.type(model.add(Reshape{{2, 1, 3}}, {weights})).quant().axis, 2);
  EXPECT_EQ(model.type(model.add(Reshape{{6}}, {weights})).element, Element{});
}

TEST(Builder, RefusesWhatMakesNoSense) {
  TestModel model;
  const NodeId x = model.input({1, 4, 4, 2});
  const std::vector conv{x, model.constant({3, 1, 1, 2}), model.constant({3})};
  const auto expect_refused = [&](const Op& op, const std::vector<NodeId>& inputs, const char* why,
                                  const std::optional<Element>& element = {}) {
    EXPECT_THAT([&] { model.add(op, inputs, element); }, ThrowsMessage<Error>(HasSubstr(why)));
  };
  expect_refused(Conv{{{1, 0}, {}}}, conv, "stride 0");
  expect_refused(Conv{{}, 3}, conv, "has 2 channels");
  expect_refused(Transpose{{0, 1, 1, 2}}, {x}, "not a permutation");
  expect_refused(Reshape{{5, 7}}, {x}, "cannot reshape 1x4x4x2 to 5x7");
  expect_refused(Concat{4}, {x, x}, "axis 4");
  expect_refused(Slice::along(model.shape(x), 1, {2, 3}), {x}, "outside an axis of 4");
  expect_refused(Broadcast{{int64_t{1} << 40, 4, 4, 2}}, {x}, "over the limit");
  expect_refused(Convert{}, {x}, "scale 0", quantized(0, 0));
  expect_refused(Convert{}, {x}, "zero point 200", quantized(1, 200));
}

TEST(Builder, ComputesALargeConstantWhenItIsReadAndCancelsTwoTransposes) {
  Graph graph;
  Builder builder(graph);
  const Tensor matrix({{DType::kI32}, {40, 50}});
  std::iota(matrix.values<int32_t>().begin(), matrix.values<int32_t>().end(), 0);
  const NodeId once = builder.transpose(builder.constant(matrix), {1, 0});
  const NodeId back = builder.transpose(builder.reshape(once, {1, 50, 40}), {0, 2, 1});
  const NodeId other = builder.transpose(builder.reshape(once, {40, 50}), {1, 0});

  EXPECT_EQ(builder[back].constant->identity(), matrix.identity());
  EXPECT_EQ(builder[other].constant->depth(), 2);
  EXPECT_EQ(builder[other].constant->values<int32_t>()[1], 501);
  EXPECT_EQ(builder[once].constant->values<int32_t>()[1], 50);
}

}  // namespace
}  // namespace ferrule::testing
