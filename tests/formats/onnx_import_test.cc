// The form of imported graphs, on which the passes rely. Their numbers are tested from Python,
// against ONNX Runtime.

#include <gmock/gmock.h>

#include <array>

#include "base/error.h"
#include "formats/onnx/import.h"
#include "ops/verify.h"

namespace ferrule::onnx {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::ThrowsMessage;

constexpr int64_t kFloat = 1;
constexpr int64_t kInt8 = 3;
constexpr int64_t kFloat16 = 10;
constexpr std::array<float, 6> kFloats{0.5F, 0.25F, 1, 2, 3, 4};

TensorProto floats(const Shape& shape) {
  const size_t size = element_count(shape) * sizeof(float);
  return {.data_type = kFloat,
          .shape = shape,
          .bytes = {reinterpret_cast<const char*>(kFloats.data()), size}};
}

/// Imports a graph from the input "x" to the output "y".
Graph imported(GraphProto proto, DType dtype, const Shape& shape, int64_t output_type = 0) {
  proto.outputs = {{"y", output_type}};
  proto.inputs = {{"x"}};
  const ModelProto model{13, std::move(proto)};
  const TensorType type{{dtype}, shape};
  Graph graph = make_routine(import_graph(model, {}))->specialize({&type, 1}, {}).graph;
  verify(graph);
  return graph;
}

std::vector<std::string_view> operators(const Graph& graph) {
  std::vector<std::string_view> names;
  for (const Node& node : graph.nodes) {
    if (node.op) names.push_back(node.op.name());
  }
  return names;
}

const Node& output(const Graph& graph) { return graph[graph.outputs[0].node]; }

TEST(OnnxImport, WeightsAreNotCopied) {
  const Graph graph =
      imported({{{"", "MatMul", {"x", "w"}, {"y"}}}, {{"w", floats({2, 3})}}}, DType::kF32, {1, 2});
  EXPECT_EQ(graph[output(graph).inputs[1]].constant->values<float>().data(), kFloats.data());
}

TEST(OnnxImport, DequantizedWeightsStayIntegers) {
  const TensorProto weights{.data_type = kInt8, .shape = {2, 1, 1, 1}, .integers = {3, -4}};
  const Graph graph = imported({{{"", "DequantizeLinear", {"q", "s"}, {"w"}, {{"axis", {0}}}},
                                 {"", "Conv", {"x", "w"}, {"y"}}},
                                {{"q", weights}, {"s", floats({2})}}},
                               DType::kF32, {1, 1, 3, 3});
  ASSERT_THAT(operators(graph), ElementsAre("Transpose", "Conv", "Transpose"));
  const Tensor& filter = *graph[graph[output(graph).inputs[0]].inputs[1]].constant;
  EXPECT_THAT(filter.integers(), ElementsAre(3, -4));
  EXPECT_THAT(filter.type().quant().scales, ElementsAre(0.5F, 0.25F));
}

TEST(OnnxImport, AScaleSurvivesMovement) {
  const Graph graph = imported({{{"", "QuantizeLinear", {"x", "s"}, {"q"}},
                                 {"", "Transpose", {"q"}, {"t"}},
                                 {"", "DequantizeLinear", {"t", "s"}, {"y"}}},
                                {{"s", floats({})}}},
                               DType::kF32, {2, 3});
  EXPECT_THAT(operators(graph), ElementsAre("Convert", "Transpose", "Convert"));
}

TEST(OnnxImport, Float16IsConvertedOnceAtEachEnd) {
  const Graph graph = imported({{{"", "Relu", {"x"}, {"r"}}, {"", "Add", {"x", "r"}, {"y"}}}},
                               DType::kF16, {4}, kFloat16);
  EXPECT_THAT(operators(graph), ElementsAre("Convert", "Unary", "Binary", "Convert"));
  EXPECT_THAT(output(graph).layers, ElementsAre(1));
}

TEST(OnnxImport, LayersKeepTheirPlacesInAnUnsortedFile) {
  const Graph graph = imported({{{"last", "Reshape", {"p", "s"}, {"y"}},
                                 {"", "MatMul", {"x", "w"}, {"p"}},
                                 {"", "Shape", {"w"}, {"s"}}},
                                {{"w", floats({2, 3})}}},
                               DType::kF32, {1, 2, 2});
  const auto each = [](auto field, auto... values) { return ElementsAre(Field(field, values)...); };
  EXPECT_THAT(graph.layers, each(&Layer::name, "p", "s", "last"));
  EXPECT_THAT(graph.layers, each(&Layer::index, 1, 2, 0));
  EXPECT_THAT(graph.layers, each(&Layer::macs, 12, 0, 0));
  EXPECT_THAT(graph.layers, each(&Layer::folded, false, true, false));
}

TEST(OnnxImport, AnInputMustFitItsDeclaration) {
  const InputSpec spec{"x", {}, {kUnbound, 3}};
  const Shape shape{2, 4};
  EXPECT_THAT([&] { require_fit(spec, shape); },
              ThrowsMessage<Error>(
                  testing::StrEq("input 'x': has the shape 2x4, but the model takes ?x3")));
}

}  // namespace
}  // namespace ferrule::onnx
