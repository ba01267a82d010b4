#include <gmock/gmock.h>

#include <utility>

#include "backends/conformance.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/pool.h"

namespace ferrule::testing {
namespace {

class DepthFirst : public Conformance {};
FERRULE_FOR_EACH_ISA(DepthFirst);

/// A convolution of any algorithm, or a pooling. Either earlier result may be its residual.
NodeId random_link(TestModel& model, NodeId image, NodeId before) {
  const Shape shape = model.shape(image);
  const Element element = model.type(image).element;
  const Window window = random_window(model, shape);
  if (model.chance(15))
    return model.add(Pool{PoolKind::kMax, random_window(model, shape, false)}, {image});
  const Slide square{3, model.pick({1, 1, 2}), 1, 1, 1};
  const Conv conv = model.pick({Conv{}, Conv{window}, Conv{window, shape[3]},
                                Conv{{square, square}}, Conv{{square, square}, shape[3]}});
  const int64_t outputs = conv.groups > 1 ? shape[3] : model.pick({shape[3], model.between(2, 9)});
  const Shape filter{outputs, conv.window.y.size, conv.window.x.size, shape[3] / conv.groups};
  const NodeId result = model.add(
      conv,
      {image, model.constant(filter, element.quantized() ? quantized(0.002F, 0) : Element{}),
       model.constant({outputs})},
      element);
  const NodeId residual = model.pick({image, before});
  const bool fits = model.shape(residual) == model.shape(result);
  if (model.chance(fits ? 30 : 70)) return result;
  return model.add(Binary{BinaryKind::kAdd},
                   {result, fits ? residual : model.input(model.shape(result), element)}, element);
}

std::string kernels_of(const Result& result) {
  std::string kernels;
  for (const StepInfo& step : result.steps) kernels += step.kernel + ' ';
  return kernels;
}

TEST_P(DepthFirst, GivesTheSameBitsAsWholeSteps) {
  int chained = 0;
  for_each_seed(60, [&](TestModel& model) {
    const Shape shape{model.pick({1, 1, 2}), model.between(1, 150), model.pick({1, 5, 8, 13, 32}),
                      model.between(2, 9)};
    NodeId result = model.input(shape, model.chance(50) ? Element{} : random_bytes(model, 0.03F));
    NodeId before = result;
    for (int64_t i = model.between(2, 9); i > 0; --i)
      before = std::exchange(result, random_link(model, result, before));
    const Graph graph = model.finish({result});

    const int algorithm = model.pick({0, 1});
    const auto run_with = [&](int fusion, int threads) {
      Compilation compilation{.options = {.threads = threads}};
      compilation.choices.set_all(Knob::kAlgorithm, algorithm);
      compilation.choices.set_all(Knob::kFusion, fusion);
      return run(*make_cpu_backend(*GetParam()), graph, model.inputs(), compilation);
    };
    const Result whole = run_with(0, 1);
    const Result banded = run_with(1, model.pick({1, 2, 7}));
    chained += banded.steps.size() < whole.steps.size() ? 1 : 0;
    EXPECT_TRUE(std::ranges::equal(banded.outputs[0].bytes(), whole.outputs[0].bytes()))
        << kernels_of(banded);
  });
  EXPECT_GT(chained, case_count(60) / 2);
}

class ForcedChain : public Conformance {
 protected:
  NodeId convolved(NodeId x, const Slide& rows, int64_t groups = 1) {
    return model.add(Conv{{rows, {}}, groups},
                     {x, model.constant({4, rows.size, 1, 4 / groups}), model.constant({4})});
  }
  void expect_chain(NodeId result) {
    Choices choices;
    choices.set_all(Knob::kFusion, 1);
    EXPECT_THAT(kernels_of(expect_conforms(model, {result}, 0, {2}, choices)),
                ::testing::HasSubstr(">"));
  }

  TestModel model;
  NodeId first = convolved(model.input({1, 200, 8, 4}), {});
};
FERRULE_FOR_EACH_ISA(ForcedChain);

TEST_P(ForcedChain, KeepsAResidualForEachOfItsReaders) {
  NodeId x = convolved(first, {});
  for (int i = 0; i < 2; ++i)
    x = model.add(Binary{BinaryKind::kAdd}, {convolved(x, {3, 1, 1, 1, 1}, 4), first});
  expect_chain(convolved(x, {1, 3}));
}

TEST_P(ForcedChain, TakesABandThatIsAllPadding) {
  expect_chain(convolved(first, {3, 2, 1, 65, 0}));
}

TEST_P(ForcedChain, TakesAStrideFarBeyondTheImage) {
  expect_chain(convolved(first, {1, 10'000'000, 1, 10'000'000, 0}));
}

TEST_P(DepthFirst, IsChosenForAnExpansionThatOverflowsTheCache) {
  TestModel model(0);
  const Slide same{3, 1, 1, 1, 1};
  NodeId x = model.input({1, 96, 64, 4});
  x = model.add(Conv{}, {x, model.constant({48, 1, 1, 4}), model.constant({48})});
  x = model.add(Conv{{same, same}, 48}, {x, model.constant({48, 3, 3, 1}), model.constant({48})});
  x = model.add(Conv{}, {x, model.constant({4, 1, 1, 48}), model.constant({4})});
  const Result result = expect_conforms(model, {x}, 0, {2});
  EXPECT_EQ(std::ranges::count(result.steps, "conv1x1_f32>depthwise3x3_f32>conv1x1_f32",
                               &StepInfo::kernel),
            1);
}

}  // namespace
}  // namespace ferrule::testing
