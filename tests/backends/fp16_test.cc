#include "backends/conformance.h"
#include "ops/conv.h"

namespace ferrule::testing {
namespace {

class Fp16 : public Conformance {
 protected:
  static bool available() { return make_cpu_backend(*GetParam())->has_fp16(); }

  static Result run_with(const Graph& graph, Tensors inputs, const CompileOptions& options) {
    Compilation compilation{options};
    return run(*make_cpu_backend(*GetParam()), graph, inputs, compilation);
  }

  static bool used(const Result& result) {
    return std::ranges::any_of(
        result.steps, [](const StepInfo& step) { return step.kernel.starts_with("fp16_"); });
  }

  static NodeId float_conv(TestModel& model, NodeId image, int64_t outputs, const Window& window) {
    const Shape filter{outputs, window.y.size, window.x.size, model.shape(image)[3]};
    return model.add(Conv{window}, {image, model.constant(filter), model.constant({outputs})});
  }
};
FERRULE_FOR_EACH_ISA(Fp16);

TEST_P(Fp16, IsUsedOnlyIfAskedForAndAvailable) {
  TestModel model;
  const Graph graph = model.finish({float_conv(model, model.input({1, 5, 7, 40}), 24, {})});
  const Result usual = run_with(graph, model.inputs(), {});
  const Result asked = run_with(graph, model.inputs(), {.fp16 = true});
  EXPECT_FALSE(used(usual));
  EXPECT_EQ(used(asked), available());
  EXPECT_EQ(std::ranges::equal(asked.outputs[0].bytes(), usual.outputs[0].bytes()), !available());
}

TEST_P(Fp16, ConvolutionsKeepToItsToleranceAndTheSameBitsOnAnyThreads) {
  if (!available()) GTEST_SKIP();
  for_each_seed(30, [](TestModel& model) {
    const Shape image{model.pick({1, 1, 2}), model.between(1, 9), model.between(1, 20),
                      model.between(16, 150)};
    const Window window =
        model.chance(70) || image[3] > 40 ? Window{} : random_window(model, image);
    const Graph graph =
        model.finish({float_conv(model, model.input(image), model.between(16, 70), window)});
    const Tensor expected = run_with(graph, model.inputs(), {}).outputs[0];
    const Tensor actual = run_with(graph, model.inputs(), {.fp16 = true}).outputs[0];
    const Tensor threaded =
        run_with(graph, model.inputs(), {.threads = 3, .fp16 = true}).outputs[0];
    EXPECT_TRUE(std::ranges::equal(actual.bytes(), threaded.bytes()));

    float largest = 0;
    for (const float value : expected.values<float>()) largest = std::max(largest, std::abs(value));
    for (int64_t i = 0; i < expected.type().count(); ++i) {
      ASSERT_NEAR(actual.values<float>()[i], expected.values<float>()[i], 1e-2F * largest) << i;
    }
  });
}

TEST_P(Fp16, LongSumsGoBeyondTheRangeOfFloat16) {
  constexpr int64_t kDepth = 5000;
  const auto fours = [](const Shape& shape) {
    Tensor tensor({{}, shape});
    std::ranges::fill(tensor.values<float>(), 4.0F);
    return tensor;
  };
  TestModel model;
  const NodeId sums =
      model.add(Conv{}, {model.input(fours({1, 2, 4, kDepth})),
                         model.constant(fours({16, 1, 1, kDepth})), model.constant(fours({16}))});
  const Result result = run_with(model.finish({sums}), model.inputs(), {.fp16 = true});
  EXPECT_EQ(used(result), available());
  for (const float sum : result.outputs[0].values<float>()) ASSERT_EQ(sum, 16 * kDepth + 4);
}

}  // namespace
}  // namespace ferrule::testing
