#include "passes/optimize.h"

#include <gmock/gmock.h>

#include <numeric>

#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "support/model.h"

namespace ferrule::testing {
namespace {

using ::testing::ElementsAre;
using enum BinaryKind;

class Optimize : public ::testing::Test {
 protected:
  /// The operators that are left, after checking that the result has not changed.
  std::vector<std::string_view> optimized(const std::vector<NodeId>& outputs) {
    Graph graph = model.finish(outputs);
    const Result before = run_reference(graph, model.inputs());
    optimize(graph);
    const Result after = run_reference(graph, model.inputs());
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_TRUE(agrees(after.outputs[i], before.outputs[i], 0));
    }
    std::vector<std::string_view> names;
    for (const Node& node : graph.nodes) {
      const auto* unary = node.op.as<Unary>();
      if (node.op) names.push_back(unary ? name_of(unary->kind) : node.op.name());
    }
    return names;
  }

  NodeId conv(NodeId x, const Element& weights = {}) {
    return model.add(Conv{{{3}, {3}}}, {x, model.constant({4, 3, 3, model.shape(x)[3]}, weights),
                                        model.constant({4})});
  }
  NodeId binary(BinaryKind kind, NodeId a, NodeId b) { return model.add(Binary{kind}, {a, b}); }
  NodeId to_nchw(NodeId x) { return model.add(Transpose{{0, 3, 1, 2}}, {x}); }
  NodeId to_nhwc(NodeId x) { return model.add(Transpose{{0, 2, 3, 1}}, {x}); }
  NodeId convert(NodeId x, const Element& element) { return model.add(Convert{}, {x}, element); }
  NodeId relu6_gate(NodeId x) {
    return model.add(Unary::clamp(0, 6), {binary(kAdd, x, model.scalar(3))});
  }

  TestModel model;
  NodeId image = model.input({1, 9, 8, 3}, {}, 4);
};

TEST_F(Optimize, FoldsBatchNormAndPadIntoAConvolution) {
  NodeId x = to_nchw(conv(model.add(Pad{{0, 1, 0, 0}, {0, 2, 1, 0}}, {image})));
  x = binary(kDiv, binary(kSub, x, model.constant({4, 1, 1})), model.constant({4, 1, 1}));
  x = binary(kAdd, model.constant({1, 4, 1, 1}), binary(kMul, x, model.scalar(3)));
  EXPECT_THAT(optimized({to_nhwc(x)}), ElementsAre("Conv"));
}

TEST_F(Optimize, RecognizesGeluHoweverItIsFactored) {
  const auto times = [&](NodeId x, double c) { return binary(kMul, model.scalar(c), x); };
  const auto gate = [&](UnaryKind curve, NodeId x) {
    return binary(kAdd, model.add(Unary{curve}, {x}), model.scalar(1));
  };
  const auto exact = [&] {
    return gate(UnaryKind::kErf, binary(kDiv, image, model.scalar(1.4142135)));
  };
  const auto approximate = [&](double cubic) {
    const NodeId cube = binary(kPow, image, model.scalar(3));
    return gate(UnaryKind::kTanh, times(binary(kAdd, image, times(cube, cubic)), 0.7978846));
  };
  EXPECT_THAT(
      optimized({times(binary(kMul, image, exact()), 0.5), binary(kMul, times(image, 0.5), exact()),
                 binary(kMul, image, times(approximate(0.044715), 0.5))}),
      ElementsAre("gelu", "gelu", "gelu_tanh"));
}

TEST_F(Optimize, LeavesAGateThatOnlyResemblesGelu) {
  const NodeId curve = model.add(Unary{UnaryKind::kErf}, {binary(kMul, image, model.scalar(0.7))});
  EXPECT_THAT(optimized({binary(kMul, image, binary(kAdd, curve, model.scalar(1)))}),
              ElementsAre("Binary", "erf", "Binary", "Binary"));
}

TEST_F(Optimize, RecognizesLayerAndRmsNorm) {
  const Reduce mean{ReduceKind::kMean, {3}};
  const auto root = [&](UnaryKind kind, NodeId x) {
    const NodeId variance = model.add(mean, {binary(kPow, x, model.scalar(2))});
    return model.add(Unary{kind}, {binary(kAdd, variance, model.scalar(1e-5))});
  };
  const NodeId centred = binary(kSub, image, model.add(mean, {image}));
  EXPECT_THAT(optimized({binary(kDiv, centred, root(UnaryKind::kSqrt, centred)),
                         binary(kMul, root(UnaryKind::kRsqrt, image), image)}),
              ElementsAre("Normalize", "Normalize"));
}

TEST_F(Optimize, RecognizesAttentionEitherWayRound) {
  const Transpose turn{{0, 1, 3, 2}};
  const NodeId turned = model.add(turn, {image});
  const auto weights = [&] {
    const NodeId scores = model.add(MatMul{}, {binary(kMul, image, model.scalar(0.5)), turned});
    const NodeId scaled = binary(kDiv, scores, model.scalar(3));
    return model.add(Softmax{3}, {binary(kAdd, model.constant({8, 8}), scaled)});
  };
  EXPECT_THAT(
      optimized({model.add(MatMul{}, {weights(), image}),
                 model.add(turn, {model.add(MatMul{}, {turned, model.add(turn, {weights()})})})}),
      ElementsAre("Transpose", "Attention", "Attention"));
}

TEST_F(Optimize, UsersOfOneMatrixShareItsFilter) {
  const NodeId matrix = model.constant({3, 3});
  Graph graph = model.finish({model.add(MatMul{}, {model.add(MatMul{}, {image, matrix}), matrix})});
  optimize(graph);
  std::vector<std::byte*> filters;
  for (const Node& node : graph.nodes) {
    if (node.op.as<Conv>()) filters.push_back(graph[node.inputs[1]].constant.value().data());
  }
  ASSERT_EQ(filters.size(), 2);
  EXPECT_EQ(filters[0], filters[1]);
}

TEST_F(Optimize, ReflectedPaddingBecomesSlices) {
  std::vector<int64_t> indices(30);
  std::iota(indices.begin(), indices.end(), 0);
  indices.insert(indices.begin(), {2, 1});
  indices.insert(indices.end(), {-2, -3});
  const NodeId list = model.constant(Tensor::from_integers({34}, indices));
  EXPECT_THAT(optimized({model.add(Gather{1}, {model.input({2, 30}), list})}),
              ElementsAre("Slice", "Slice", "Slice", "Concat"));
}

TEST_F(Optimize, MergesALongChainInBoundedPieces) {
  NodeId x = image;
  for (int i = 0; i < 150; ++i) x = model.add(Unary::clamp(0), {x});
  EXPECT_THAT(optimized({x}), ElementsAre("clamp", "clamp", "clamp"));
}

TEST_F(Optimize, LeavesAScaleThatVariesByPosition) {
  EXPECT_THAT(optimized({binary(kMul, conv(image), model.constant({6, 1}))}),
              ElementsAre("Conv", "Binary"));
}

TEST_F(Optimize, JoinsAScalarScaleAndShift) {
  EXPECT_THAT(optimized({binary(kAdd, binary(kMul, image, model.scalar(0.5)), model.scalar(3))}),
              ElementsAre("affine"));
}

TEST_F(Optimize, LeavesZeroPaddingBeforeAMaximum) {
  const NodeId padded = model.add(Pad{{0, 1, 1, 0}, {0, 1, 1, 0}}, {image});
  EXPECT_THAT(optimized({model.add(Pool{PoolKind::kMax, {{2}, {2}}}, {padded})}),
              ElementsAre("Pad", "Pool"));
}

TEST_F(Optimize, CancelsTransposesAcrossBranches) {
  const NodeId x = to_nchw(image);
  const NodeId left = model.add(Slice::along(model.shape(x), 1, {1, 2}), {x});
  NodeId y = model.add(Concat{1}, {left, model.add(Softmax{1}, {x})});
  y = binary(kMul, y, model.add(Reduce{ReduceKind::kMean, {2, 3}}, {y}));
  EXPECT_THAT(optimized({to_nhwc(y)}),
              ElementsAre("Slice", "Softmax", "Concat", "Reduce", "Binary"));
}

TEST_F(Optimize, RecognizesGatesInEachSpelling) {
  const NodeId x = image;
  const NodeId hard_sigmoid = model.add(Unary{UnaryKind::kHardSigmoid, 1.0F / 6, 0.5F}, {x});
  EXPECT_THAT(optimized({binary(kMul, model.add(Unary{UnaryKind::kSigmoid}, {x}), x),
                         binary(kMul, x, hard_sigmoid),
                         binary(kDiv, binary(kMul, x, relu6_gate(x)), model.scalar(6)),
                         binary(kMul, x, binary(kMul, relu6_gate(x), model.scalar(0.16666667)))}),
              ::testing::UnorderedElementsAre("silu", "hard_swish", "hard_swish", "hard_swish"));
}

TEST_F(Optimize, MergesReluAndMinIntoOneClamp) {
  EXPECT_THAT(optimized({binary(kMin, model.add(Unary::clamp(0), {image}), model.scalar(2))}),
              ElementsAre("clamp"));
}

TEST_F(Optimize, TurnsQuantizeDequantizePairsIntoQuantizedOperators) {
  const Element bytes = quantized(0x1p-4F, -3);
  NodeId x = conv(convert(convert(image, bytes), {}), quantized(0x1p-8F, 0));
  x = convert(convert(model.add(Unary::clamp(0, 6), {to_nchw(x)}), bytes), {});
  x = convert(binary(kMul, x, model.add(Unary{UnaryKind::kSigmoid}, {x})), bytes);
  EXPECT_THAT(optimized({to_nhwc(x)}), ElementsAre("Convert", "Conv", "Lookup"));
}

TEST_F(Optimize, MakesAFullyConnectedLayerAConvolution) {
  const NodeId product = model.add(MatMul{}, {image, model.constant({3, 5})});
  EXPECT_THAT(optimized({model.add(Unary::clamp(0), {binary(kAdd, product, model.constant({5}))})}),
              ElementsAre("Reshape", "Conv", "clamp", "Reshape"));
}

TEST_F(Optimize, KeepsTheRoundingThatCeilAndCastsCanSee) {
  std::vector<double> counting(256);
  std::iota(counting.begin(), counting.end(), 0);
  const auto input = [&](const Element& element) {
    const Tensor plain = Tensor::from_reals({{element.dtype}, {256}}, counting);
    return convert(model.input(plain.retyped({element, {256}})), {});
  };
  const auto ceil = [&](NodeId x) { return model.add(Unary{UnaryKind::kCeil}, {x}); };
  optimized({ceil(binary(kDiv, input({}), model.scalar(7))),
             convert(input(quantized(0.7F, 0, DType::kU8)), {DType::kI32}),
             convert(ceil(input(quantized(0.1F, 0, DType::kU8))), quantized(0.25F, 0))});
}

TEST_F(Optimize, QuantizesAnEmbeddingAtLoad) {
  const NodeId indices = model.input(Tensor::from_integers({2}, std::array<int64_t, 2>{3, -1}));
  const NodeId rows = model.add(Gather{0}, {model.constant({5, 4}), indices});
  EXPECT_THAT(optimized({convert(rows, quantized(0.01F, 0))}), ElementsAre("Gather"));
}

TEST_F(Optimize, TreatsAnEmptyInputAsAConstant) {
  const NodeId joined = model.add(Concat{0}, {model.constant({3}), model.input({0})});
  EXPECT_THAT(optimized({convert(joined, quantized(0.01F, 0))}), ElementsAre());
}

TEST_F(Optimize, RejoinsASplit) {
  const auto rows = [&](Range range) {
    return model.add(Slice::along(model.shape(image), 1, range), {image});
  };
  EXPECT_THAT(optimized({model.add(Concat{1}, {rows({0, 4}), rows({4, 5})})}), ElementsAre());
}

TEST_F(Optimize, APoolLosesTheTapsThatReadOnlyPadding) {
  Window window{{.size = 4'000'001, .stride = 2}, {.size = 21, .dilation = 3}};
  window.y.pad_same(5);
  window.x.pad_same(7);
  const NodeId x = model.input({1, 5, 7, 2});
  const Window trimmed = Pool{PoolKind::kMax, window}.trimmed(model.shape(x)).window;
  EXPECT_EQ(trimmed, (Window{{9, 2, 1, 4, 4}, {5, 1, 3, 6, 6}}));
  EXPECT_THAT(optimized({model.add(Pool{PoolKind::kMax, window}, {x}),
                         model.add(Pool{PoolKind::kAverage, window}, {x})}),
              ElementsAre("Pool", "Pool"));
}

}  // namespace
}  // namespace ferrule::testing
