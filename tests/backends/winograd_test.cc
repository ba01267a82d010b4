#include <gmock/gmock.h>

#include "backends/conformance.h"
#include "ops/conv.h"
#include "ops/elementwise.h"

namespace ferrule::testing {
namespace {

class Winograd : public Conformance {
 protected:
  /// Weights that are kept transformed, or else transformed in each task, in blocks of any size.
  static Choices forced(TestModel& model) {
    Choices choices;
    choices.set_all(Knob::kAlgorithm, model.pick({1, 2}));
    choices.set_all(Knob::kTile, model.pick({0, 1, 2}));
    return choices;
  }

  static bool was_used(const Result& result) {
    return std::ranges::any_of(
        result.steps, [](const StepInfo& step) { return step.kernel.starts_with("winograd"); });
  }
};
FERRULE_FOR_EACH_ISA(Winograd);

TEST_P(Winograd, EveryFormConforms) {
  for_each_seed(60, [](TestModel& model) {
    const bool bytes = model.chance(50);
    const int64_t stride = model.pick({1, 2});
    const int64_t size = model.between(stride + 1, stride * (bytes ? 3 : 4));
    const auto slide = [&] {
      return Slide{size, stride, 1, model.between(0, size), model.between(0, size)};
    };
    const bool wide = model.chance(20);
    const Shape image{model.pick({1, 1, 2}), model.between(size, wide ? size + 6 : 19),
                      model.between(size + 3 * stride, wide ? 290 : 23),
                      model.between(1, wide ? 5 : 37)};
    const int64_t outputs = model.between(1, wide ? 5 : 35);
    const Shape filter{outputs, size, size, image[3]};
    const auto type = [&](float scale) { return bytes ? random_bytes(model, scale) : Element{}; };
    const float spread = std::sqrt(static_cast<float>(size * size * image[3]));
    NodeId result = model.add(Conv{{slide(), slide()}},
                              {model.input(image, type(0.03F)),
                               model.constant(filter, bytes ? quantized(0.01F, 0) : Element{}),
                               model.constant({outputs})},
                              type(0.05F * spread));
    if (!bytes && model.chance(50)) {
      result = model.add(Binary{BinaryKind::kAdd}, {result, model.input(model.shape(result))});
    }
    EXPECT_TRUE(was_used(expect_conforms(model, {result}, 1, {model.pick({2, 7})}, forced(model))));
  });
}

// The bias cancels the true sum to within a byte, so an error of 1 in any sum shows. With 114
// channels of the largest weights, the sums come within 1% of what the algorithm can hold.
TEST_P(Winograd, IntegerSumsAreExactUpToTheirBoundAndBeyond) {
  for_each_seed(24, [](TestModel& model) {
    const int64_t channels = model.pick({114, 114, 230});
    const int64_t stride = model.pick({1, 2});
    const Tensor filter({quantized(1, 0), {3, 3, 3, channels}});
    const int64_t depth = 9 * channels;
    for (int64_t i = 0; i < 3 * depth; ++i) {
      const std::array<int8_t, 3> kinds{-128, 127, model.pick<int8_t>({-128, 127})};
      filter.values<int8_t>()[i] = kinds.at(i / depth);
    }
    // Every output sees the same pixels, while the tiles see the largest swings.
    const Tensor image({quantized(1, model.pick({-128, 0, 127})), {1, 13, 13, channels}});
    const auto even = model.pick<int8_t>({-128, 127});
    const auto odd = stride == 1 ? even : model.pick<int8_t>({-128, 127});
    for (int64_t i = 0; i < image.type().count(); ++i)
      image.values<int8_t>()[i] = i / channels % 2 == 0 ? even : odd;

    const std::vector<double> weights = filter.reals();
    const std::vector<double> pixels = image.reals();
    std::vector<double> bias(3, 5);
    for (int64_t i = 0; i < 3 * depth; ++i)
      bias[i / depth] -= weights[i] * pixels[i % depth / channels % 2 * channels];
    const NodeId sums = model.add(Conv{{{3, stride}, {3, stride}}},
                                  {model.input(image), model.constant(filter),
                                   model.constant(Tensor::from_reals({{DType::kI32}, {3}}, bias))},
                                  quantized(1, 0));
    Compilation compilation{.choices = forced(model)};
    const Result result =
        run(*make_cpu_backend(*GetParam()), model.finish({sums}), model.inputs(), compilation);
    EXPECT_EQ(was_used(result), channels == 114);
    EXPECT_THAT(result.outputs[0].integers(), ::testing::Each(5));
  });
}

TEST_P(Winograd, IgnoresTheRowAndColumnThatNoOutputReads) {
  TestModel model(0);
  const Tensor image = model.tensor({{}, {1, 14, 14, 1}});
  for (int64_t i = 0; i < 14; ++i)
    image.values<float>()[14 * i + 13] = image.values<float>()[13 * 14 + i] = 1e8F;
  const NodeId result =
      model.add(Conv{{{5, 2}, {5, 2}}},
                {model.input(image), model.constant({2, 5, 5, 1}), model.constant({2})});
  EXPECT_TRUE(was_used(expect_conforms(model, {result}, 0, {}, forced(model))));
}

TEST_P(Winograd, IsChosenForWideLayersAndGivesWayToASmallWorkspace) {
  TestModel model(0);
  const Slide same{3, 1, 1, 1, 1};
  const NodeId result = model.add(
      Conv{{same, same}},
      {model.input({1, 16, 16, 64}), model.constant({32, 3, 3, 64}), model.constant({32})});
  const Graph graph = model.finish({result});
  const auto run_within = [&](int64_t bytes) {
    Compilation compilation{.options = {.max_workspace = bytes}};
    return run(*make_cpu_backend(*GetParam()), graph, model.inputs(), compilation);
  };
  const Result roomy = run_within(CompileOptions::kUnlimited);
  EXPECT_TRUE(was_used(roomy));
  EXPECT_TRUE(agrees(run_within(128 << 10).outputs[0], roomy.outputs[0], 0));
}

}  // namespace
}  // namespace ferrule::testing
