// Which steps a graph becomes: what is fused, what is a view, and what is reported as slow.

#include <gmock/gmock.h>

#include "backends/conformance.h"
#include "backends/cpu/native_bytes.h"
#include "base/error.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/reduce.h"

namespace ferrule::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Planning : public ::testing::Test {
 protected:
  NodeId conv(NodeId x, int64_t outputs, int64_t size = 1) {
    const Element element = model.type(x).element;
    const Slide slide{size, 1, 1, size / 2, size / 2};
    const NodeId filter =
        model.constant({outputs, size, size, model.shape(x)[3]},
                       element.quantized() ? quantized(0x1p-10F, 0) : element, 0.2);
    return model.add(Conv{{slide, slide}}, {x, filter, model.constant({outputs})}, element);
  }

  NodeId silu(NodeId x) {
    const Element element = model.type(x).element;
    const NodeId gate = model.add(Unary{UnaryKind::kSigmoid}, {x}, element);
    return model.add(Binary{BinaryKind::kMul}, {x, gate}, element);
  }

  NodeId channels(NodeId x, int64_t start, int64_t count) {
    return model.add(Slice::along(model.shape(x), 3, {start, count}), {x});
  }

  /// YOLOv8's block: split, bottleneck with a residual, concat, convolution.
  NodeId split_block(NodeId x) {
    const NodeId both = silu(conv(x, 16));
    const NodeId half = channels(both, 8, 8);
    const NodeId sum =
        model.add(Binary{BinaryKind::kAdd}, {half, silu(conv(half, 8, 3))}, model.type(x).element);
    return conv(model.add(Concat{3}, {channels(both, 0, 8), half, sum}), 8);
  }

  /// Winograd is called "conv" too, since where it pays depends on the instruction set.
  std::vector<std::string> kernels(NodeId output) {
    graph = model.finish({output});
    steps = run(*make_cpu_backend(), graph, model.inputs()).steps;
    std::vector<std::string> names;
    names.reserve(steps.size());
    constexpr std::string_view kWinograd = "winograd";
    for (const StepInfo& step : steps) {
      std::string& name = names.emplace_back(step.kernel);
      if (name.starts_with(kWinograd)) name.replace(0, kWinograd.size(), "conv");
    }
    return names;
  }

  TestModel model;
  Graph graph;
  std::vector<StepInfo> steps;
};

TEST_F(Planning, ChannelsFirstFloatsNeedNoCopyAtAll) {
  const NodeId image = model.add(Transpose{{0, 2, 3, 1}}, {model.input({1, 8, 10, 10})});
  EXPECT_THAT(kernels(model.add(Transpose{{0, 3, 1, 2}}, {split_block(image)})),
              ElementsAre("conv1x1_f32+silu", "conv3x3_f32+silu+add", "conv1x1_f32"));
}

TEST_F(Planning, BytesAreCopiedOnlyOnTheWayInAndOut) {
  const NodeId image = model.input({1, 10, 10, 8}, cpu::native_twin(quantized(0.05F, 0)));
  EXPECT_THAT(
      kernels(split_block(image)),
      ElementsAre("copy", "conv1x1_i8+table", "conv3x3_i8+table+add", "conv1x1_i8", "copy"));
}

TEST_F(Planning, ResidualThenReluAndPreluAreEpilogues) {
  const NodeId x = model.add(Transpose{{0, 2, 3, 1}}, {model.input({1, 8, 10, 10})});
  NodeId y = model.add(Binary{BinaryKind::kPrelu}, {conv(x, 8), model.constant({8})});
  y = model.add(Unary::clamp(0), {model.add(Binary{BinaryKind::kAdd}, {x, conv(y, 8)})});
  EXPECT_THAT(kernels(model.add(Transpose{{0, 3, 1, 2}}, {y})),
              ElementsAre("conv1x1_f32+prelu", "conv1x1_f32+add+clamp"));
}

TEST_F(Planning, AResidualAfterAMatMulIsAnEpilogue) {
  const NodeId x = model.add(Transpose{{0, 2, 1}}, {model.input({1, 8, 40})});
  const NodeId y =
      model.add(Unary{UnaryKind::kGelu}, {model.add(MatMul{}, {x, model.constant({8, 8})})});
  EXPECT_THAT(
      kernels(model.add(Transpose{{0, 2, 1}}, {model.add(Binary{BinaryKind::kAdd}, {x, y})})),
      ElementsAre("conv1x1_f32+gelu+add"));
}

TEST_F(Planning, EveryLayerGetsOneRowWithItsState) {
  const NodeId x = model.add(Transpose{{0, 2, 3, 1}}, {model.input({1, 8, 10, 10})});
  kernels(model.add(Transpose{{0, 3, 1, 2}}, {silu(conv(x, 8))}));
  const Placement placement = place_layers(graph.layers, "cpu", steps, std::array{2.5});
  std::vector<std::string_view> states;
  states.reserve(placement.layers.size());
  for (const LayerPlacement& row : placement.layers) states.push_back(name_of(row.state));
  EXPECT_THAT(states, ElementsAre("folded", "ran", "fused", "fused", "folded"));
  EXPECT_EQ(placement.layers[1].ms, 2.5);
  EXPECT_EQ(placement.layers[1].layer.macs, 6400);
  EXPECT_EQ(placement.layers[3].fused_into, 1);
  EXPECT_EQ(placement.layers[3].kernel, "conv1x1_f32+silu");
}

TEST_F(Planning, AReferenceKernelIsReportedWithItsReason) {
  const NodeId x = conv(model.input({1, 4, 4, 3}), 5);
  kernels(model.add(Reduce{ReduceKind::kProduct, {3}}, {x}));
  const Placement placement =
      place_layers(graph.layers, "cpu", steps, std::vector(steps.size(), 1.0));
  EXPECT_EQ(placement.layers[1].backend, "reference");
  EXPECT_THAT(placement.layers[1].reason, HasSubstr("no fast kernel for Reduce"));
  EXPECT_EQ(placement.reference_ms, 1);
  EXPECT_TRUE(agrees(run(*make_cpu_backend(), graph, model.inputs()).outputs[0],
                     run_reference(graph, model.inputs()).outputs[0], 0));
}

TEST_F(Planning, SumsThatCouldOverflowStayExact) {
  constexpr int64_t kDepth = 70000;
  const Tensor image({quantized(1, -128), {1, 1, 1, kDepth}});
  const Tensor filter({quantized(1, 0), {1, 1, 1, kDepth}});
  std::ranges::fill(image.values<int8_t>(), 127);
  std::ranges::fill(filter.values<int8_t>(), 127);
  kernels(model.add(Conv{}, {model.input(image), model.constant(filter), model.constant({1})},
                    quantized(0x1p25F, 0)));
  EXPECT_THAT(place_layers(graph.layers, "cpu", steps, {}).layers[0].reason, HasSubstr("overflow"));
  EXPECT_THAT(run(*make_cpu_backend(), graph, model.inputs()).outputs[0].integers(),
              ElementsAre(68));
}

TEST_F(Planning, ConstantBytesWithAComputedZeroPointStillRun) {
  const Element bytes{DType::kU8};
  const NodeId x =
      model.add(Binary{BinaryKind::kSub}, {model.constant({2, 3}, bytes), model.input({}, bytes)},
                Element{DType::kI16});
  kernels(model.add(MatMul{}, {x, model.constant({3, 4}, bytes)}, Element{DType::kI32}));
  EXPECT_TRUE(agrees(run(*make_cpu_backend(), graph, model.inputs()).outputs[0],
                     run_reference(graph, model.inputs()).outputs[0], 0));
}

TEST_F(Planning, TooSmallAWorkspaceNamesTheLayerAndTheLeastThatWorks) {
  graph = model.finish({conv(conv(model.input({1, 20, 20, 8}), 8), 8, 3)});
  const auto run_within = [&](int64_t bytes) {
    Compilation compilation{{.threads = 2, .max_workspace = bytes}};
    run(*make_cpu_backend(), graph, model.inputs(), compilation);
  };
  try {
    run_within(1);
    FAIL() << "one byte was enough";
  } catch (const Error& error) {
    const std::string message = error.what();
    EXPECT_THAT(message, HasSubstr("layer 1 'layer1' (Conv)"));
    const int64_t least = std::stoll(message.substr(message.rfind(' ')));
    EXPECT_NO_THROW(run_within(least));
    EXPECT_THROW(run_within(least - 1), Error);
  }
}

TEST_F(Planning, AnErrorAtRunTimeNamesItsLayer) {
  const NodeId index = model.input(Tensor::from_integers({1}, std::array<int64_t, 1>{9}));
  graph = model.finish({model.add(Gather{0}, {model.constant({4}), index})});
  EXPECT_THAT([&] { run(*make_cpu_backend(), graph, model.inputs(), 2); },
              ::testing::ThrowsMessage<Error>(HasSubstr("layer 0 'layer0' (Gather): index")));
}

}  // namespace
}  // namespace ferrule::testing
