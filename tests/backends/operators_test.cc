// Single operators with random parameters, against the reference.

#include <cmath>
#include <limits>

#include "backends/conformance.h"
#include "ops/conv.h"
#include "ops/conv_transpose.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"

namespace ferrule::testing {
namespace {

class Operators : public Conformance {};
FERRULE_FOR_EACH_ISA(Operators);

TEST_P(Operators, Convolution) {
  for_each_seed(120, [](TestModel& model) {
    const int64_t groups = model.pick({1, 1, 1, 2, 3});
    const Shape image = random_image(model, groups * model.between(1, 13));
    const Conv conv{model.chance(25) ? Window{} : random_window(model, image), groups};
    expect_conforms(model, {random_conv(model, image, groups * model.between(1, 11), conv)}, 1);
  });
}

TEST_P(Operators, Depthwise) {
  for_each_seed(120, [](TestModel& model) {
    const Shape image = random_image(model, model.between(2, 19));
    const Conv conv{random_window(model, image), image[3]};
    expect_conforms(model, {random_conv(model, image, image[3] * model.pick({1, 1, 1, 2}), conv)},
                    1);
  });
}

TEST_P(Operators, TransposedConvolution) {
  for_each_seed(80, [](TestModel& model) {
    const int64_t groups = model.pick({1, 1, 1, 2, 5});
    const Shape image{model.pick({1, 1, 2}), model.between(1, 7), model.between(1, 20),
                      groups * model.pick({1, 1, 3, 8})};
    const ConvTranspose op{
        {random_transposed_slide(model, image[1]), random_transposed_slide(model, image[2])},
        groups};
    expect_conforms(model, {random_conv(model, image, groups * model.pick({1, 3, 4}), op)}, 1);
  });
}

TEST_P(Operators, ConvolutionWithComputedWeights) {
  for_each_seed(30, [](TestModel& model) {
    const int64_t groups = model.pick({1, 1, 2, 5});
    const Shape image = random_image(model, groups * model.between(1, 4));
    const Conv conv{random_window(model, image), groups};
    const int64_t outputs = groups * model.between(1, 5);
    const Shape filter{outputs, conv.window.y.size, conv.window.x.size, image[3] / groups};
    const NodeId weights = model.chance(80) ? model.input(filter) : model.constant(filter);
    expect_conforms(model, {model.add(conv, {model.input(image), weights, model.input({outputs})})},
                    0);
  });
}

TEST_P(Operators, LargeConvolutionsGiveTheSameBitsOnAnyThreads) {
  const Slide same{3, 1, 1, 1, 1};
  const Slide halving{3, 2, 1, 0, 1};
  const std::vector<std::tuple<Shape, int64_t, Conv>> cases = {
      {{1, 67, 131, 3}, 10, {{halving, halving}}},
      {{1, 45, 53, 12}, 9, {{same, same}}},
      {{1, 61, 70, 24}, 20, {}},
      {{1, 7, 7, 200}, 100, {}},
      {{1, 1, 1, 700}, 301, {}},
      {{1, 90, 150, 6}, 6, {{same, same}, 6}},
      {{1, 70, 96, 20}, 12, {{same, same}}},
      {{2, 50, 160, 5}, 17, {{halving, halving}}},
      {{1, 91, 99, 9}, 9, {{halving, halving}, 9}}};
  for (unsigned seed = 0; seed < 4 * cases.size(); ++seed) {
    SCOPED_TRACE(seed);
    TestModel model(seed);
    const auto& [image, outputs, conv] = cases[seed / 4];
    expect_conforms(model, {random_conv(model, image, outputs, conv)}, 1, {model.pick({2, 3, 7})});
  }
}

// The bias cancels the true sum to within a byte, so an error of 1 in any sum shows.
TEST_P(Operators, IntegerSumsAreExactForExtremeValues) {
  for_each_seed(60, [](TestModel& model) {
    const int64_t channels = 12;
    const int64_t groups = model.pick<int64_t>({1, channels});
    const Element weight_type =
        model.pick({quantized(1, 0), quantized(1, 0, DType::kU8), quantized(1, 255, DType::kU8)});
    const Tensor filter({weight_type, {channels, 3, 3, channels / groups}});
    for (uint8_t& w : filter.values<uint8_t>()) w = model.pick<uint8_t>({0, 127, 128, 129, 255});
    const Element input_type = quantized(1, model.pick({-128, 0, 127}));
    const Tensor image({input_type, {1, 3, 40, channels}});
    std::ranges::fill(image.values<int8_t>(), model.pick<int8_t>({-128, 127}));

    const std::vector<double> weights = filter.reals();
    const int64_t depth = std::ssize(weights) / channels;
    std::vector<double> bias(channels, 5);
    for (int64_t i = 0; i < std::ssize(weights); ++i)
      bias[i / depth] -= weights[i] * image.reals()[0];
    const NodeId sums =
        model.add(Conv{{{3}, {3}}, groups},
                  {model.input(image), model.constant(filter),
                   model.constant(Tensor::from_reals({{DType::kI32}, {channels}}, bias))},
                  quantized(1, 0));
    const Graph graph = model.finish({sums});
    const Result result = run(*make_cpu_backend(*GetParam()), graph, model.inputs());
    for (const StepInfo& step : result.steps) EXPECT_EQ(step.reason, "");
    EXPECT_EQ(result.outputs[0].integers(), std::vector<int64_t>(38 * channels, 5));
  });
}

TEST_P(Operators, MatMul) {
  for_each_seed(60, [](TestModel& model) {
    const Element element = random_element(model);
    const int64_t depth = model.between(1, 40);
    const int64_t columns = model.between(1, 70);
    const NodeId a = model.input({model.pick({1, 3}), 2, model.between(1, 20), depth}, element);
    const Shape right = model.pick<Shape>({{depth, columns}, {2, depth, columns}});
    std::vector<NodeId> inputs{a, model.chance(50) ? model.constant(right, like(model, element))
                                                   : model.input(right, like(model, element))};
    if (model.chance(50)) inputs.push_back(model.constant({columns}));
    expect_conforms(model, {model.add(MatMul{}, inputs, like(model, element, 0.6F))}, 1);
  });
}

TEST_P(Operators, Pool) {
  for_each_seed(100, [](TestModel& model) {
    // A lone average could cancel to nearly nothing, and with it the tolerance.
    const Shape image = random_image(model, model.between(3, 9));
    const Element element = random_element(model);
    const Window window =
        model.chance(15) ? Window{{image[1]}, {image[2]}} : random_window(model, image, false);
    const Pool pool{model.pick({PoolKind::kMax, PoolKind::kAverage}), window};
    const Element result = model.chance(70) ? element : like(model, element);
    expect_conforms(model, {model.add(pool, {model.input(image, element)}, result)}, 1);
  });
}

TEST_P(Operators, Resize) {
  for_each_seed(80, [](TestModel& model) {
    const Shape image = random_image(model, model.between(1, 9));
    const auto sampling = [&](int64_t input) {
      const int64_t extent = model.chance(30) ? 2 * input : model.between(1, 50);
      const double step = static_cast<double>(input) / static_cast<double>(extent);
      return Sampling{extent, step, model.chance(50) ? 0 : step / 2 - 0.5};
    };
    const Resize resize{
        model.pick({Interpolation::kFloor, Interpolation::kCeil, Interpolation::kLinear}),
        sampling(image[1]), sampling(image[2])};
    const Element element = random_element(model);
    expect_conforms(model, {model.add(resize, {model.input(image, element)}, element)}, 1);
  });
}

TEST_P(Operators, Unary) {
  for (int kind = 0; kind <= static_cast<int>(UnaryKind::kExpm1); ++kind) {
    const Unary unary{static_cast<UnaryKind>(kind), 0.2F, 0.7F};
    for (const double spread : {1e-3, 1.0, 8.0, 80.0}) {
      SCOPED_TRACE(std::string(name_of(unary.kind)) + " within " + std::to_string(spread));
      TestModel model;
      const Element bytes = quantized(static_cast<float>(spread / 128), 3);
      expect_conforms(model,
                      {model.add(unary, {model.input({3, 67}, {}, spread)}),
                       model.add(unary, {model.input({777}, bytes)}, quantized(0.02F, -9))},
                      0);
    }
  }
}

TEST_P(Operators, UnaryOnSpecialValues) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (const UnaryKind kind :
       {UnaryKind::kClamp, UnaryKind::kSigmoid, UnaryKind::kTanh, UnaryKind::kExp, UnaryKind::kLog,
        UnaryKind::kErf, UnaryKind::kGelu, UnaryKind::kGeluTanh, UnaryKind::kRound,
        UnaryKind::kSign, UnaryKind::kSin, UnaryKind::kLog1p, UnaryKind::kExpm1}) {
    SCOPED_TRACE(name_of(kind));
    TestModel model;
    const std::array values{0.0, 1.0, -1.0, 200.0, -200.0, kInfinity, -kInfinity, std::nan("")};
    const NodeId x = model.input(Tensor::from_reals({{}, {8}}, values));
    expect_conforms(model, {model.add(Unary{kind, 0, 6}, {x})}, 0);
  }
}

TEST_P(Operators, NonFiniteValuesStayWhereTheyBelong) {
  TestModel model;
  const std::array values{
      std::numeric_limits<double>::infinity(), 1.0, 2.0, std::nan(""), 3.0, 4.0};
  const NodeId x = model.input(Tensor::from_reals({{}, {1, 1, 1, 6}}, values));
  expect_conforms(model,
                  {model.add(Conv{{}, 3}, {x, model.constant({6, 1, 1, 2}), model.constant({6})}),
                   model.add(Reduce{ReduceKind::kMax, {3}}, {x}),
                   model.add(Binary{BinaryKind::kMax}, {model.input({6}), x}),
                   model.add(Binary{BinaryKind::kMin}, {x, model.input({6})})},
                  0);
}

TEST_P(Operators, Binary) {
  for_each_seed(200, [](TestModel& model) {
    const Shape shape = random_shape(model);
    const Element element = random_element(model);
    const auto operand = [&](bool may_be_constant) {
      Shape own = shape;
      for (int64_t& extent : own) extent = model.chance(25) ? 1 : extent;
      if (model.chance(20)) own.erase(own.begin());
      return may_be_constant && model.chance(60) ? model.constant(own, like(model, element))
                                                 : model.input(own, like(model, element));
    };
    const bool first = model.chance(50);
    const Binary binary{model.pick({BinaryKind::kAdd, BinaryKind::kSub, BinaryKind::kMul,
                                    BinaryKind::kMin, BinaryKind::kMax, BinaryKind::kPrelu,
                                    element.quantized() ? BinaryKind::kAdd : BinaryKind::kDiv})};
    expect_conforms(
        model, {model.add(binary, {operand(first), operand(!first)}, like(model, element))}, 1);
  });
}

TEST_P(Operators, EveryBinaryKindOnFloats) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::array values{0.0,   1.0, -1.0,      2.0,        -3.0,
                          0.375, 2.5, kInfinity, -kInfinity, std::nan("")};
  for (int i = 0; i <= static_cast<int>(BinaryKind::kGreaterEqual); ++i) {
    const auto kind = static_cast<BinaryKind>(i);
    if (is_bitwise(kind)) continue;
    SCOPED_TRACE(name_of(kind));
    TestModel model;
    const NodeId a = model.input(Tensor::from_reals({{}, {10, 1}}, values));
    const NodeId b = model.input(Tensor::from_reals({{}, {10}}, values));
    expect_conforms(model, {model.add(Binary{kind}, {a, b})}, 0);
  }
}

TEST_P(Operators, ConstantPowers) {
  for (const double exponent : {-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 1.7, 2.0, 3.0, 4.0, 5.0}) {
    SCOPED_TRACE(exponent);
    TestModel model;
    const NodeId x = model.input({3, 37}, {}, 3);
    expect_conforms(model, {model.add(Binary{BinaryKind::kPow}, {x, model.scalar(exponent)})}, 0);
  }
}

TEST_P(Operators, ScalesPerChannel) {
  for_each_seed(30, [](TestModel& model) {
    const Shape shape = random_image(model, model.between(2, 9));
    const auto per_channel = [&] {
      Element element{model.pick({DType::kI8, DType::kU8, DType::kI16}), {.axis = 3}};
      for (int64_t c = 0; c < shape[3]; ++c) {
        element.quant.scales.push_back(random_bytes(model, 0.03F).quant.scale());
        element.quant.zero_points.push_back(static_cast<int32_t>(model.between(0, 100)));
      }
      return element;
    };
    const auto any = [&] { return model.chance(60) ? per_channel() : random_element(model); };
    expect_conforms(model, {model.add(Convert{}, {model.input(shape, any(), 5)}, any())}, 0);
  });
}

TEST_P(Operators, LongReductions) {
  for_each_seed(12, [](TestModel& model) {
    NodeId x = model.input({2, model.between(60, 90), model.between(120, 150), 3});
    x = model.add(Conv{}, {x, model.constant({5, 1, 1, 3}), model.constant({5})});
    const Reduce reduce{model.pick({ReduceKind::kMean, ReduceKind::kMax, ReduceKind::kMin}),
                        model.pick<Axes>({{0, 1, 2, 3}, {1, 2, 3}, {2, 3}})};
    // A mean that cancels to nothing would leave no magnitude to judge its error by.
    if (reduce.kind == ReduceKind::kMean) x = model.add(Unary{UnaryKind::kAbs}, {x});
    expect_conforms(model, {model.add(reduce, {x})}, 0, {2, 7});
  });
}

TEST_P(Operators, BoundsPerChannel) {
  for_each_seed(20, [](TestModel& model) {
    const Element element = random_bytes(model, 0.03F);
    const NodeId x = model.input(random_image(model, 6), element);
    const Binary bound{model.pick({BinaryKind::kMin, BinaryKind::kMax})};
    expect_conforms(
        model, {model.add(bound, {x, model.constant({6}, random_element(model), 5)}, element)}, 0);
  });
}

TEST_P(Operators, FastMathKeepsSigmoidAndSiluWithinOnePercent) {
  for (const UnaryKind kind : {UnaryKind::kSigmoid, UnaryKind::kSilu}) {
    TestModel model(0);
    const Graph graph = model.finish({model.add(Unary{kind}, {model.input({5000}, {}, 30)})});
    Compilation compilation{.options = {.fast_math = true}};
    const Result result = run(*make_cpu_backend(*GetParam()), graph, model.inputs(), compilation);
    EXPECT_TRUE(result.steps[0].kernel.starts_with("fast_"));
    const std::vector<double> actual = result.outputs[0].reals();
    const std::vector<double> exact = run_reference(graph, model.inputs()).outputs[0].reals();
    for (size_t i = 0; i < exact.size(); ++i)
      ASSERT_NEAR(actual[i], exact[i], std::abs(exact[i]) / 100);
  }
}

TEST_P(Operators, Convert) {
  for_each_seed(60, [](TestModel& model) {
    const auto any = [&] {
      return model.chance(25) ? Element{DType::kF16} : random_element(model);
    };
    const Element from = model.chance(15) ? Element{model.pick({DType::kU8, DType::kI8})} : any();
    const NodeId x = model.input(random_shape(model), from, model.pick({1e-6, 5.0, 6e4}));
    expect_conforms(model, {model.add(Convert{}, {x}, any())}, 0);
  });
}

TEST_P(Operators, ReduceAndSoftmax) {
  for_each_seed(150, [](TestModel& model) {
    const Element element = random_element(model);
    NodeId x = model.input(random_shape(model), element, 30);
    x = model.add(Transpose{model.permutation(model.type(x).rank())}, {x});
    Axes axes = model.permutation(model.type(x).rank());
    axes.resize(model.between(1, std::ssize(axes)));
    const Reduce reduce{
        model.pick({ReduceKind::kSum, ReduceKind::kMean, ReduceKind::kMax, ReduceKind::kMin}),
        axes};
    const Element probability = element.quantized() ? quantized(1.0F / 256, -128) : element;
    expect_conforms(model,
                    {model.add(reduce, {x}, like(model, element)),
                     model.add(Softmax{axes[0], model.pick({1.0F, 0.5F})}, {x}, probability)},
                    1);
  });
}

TEST_P(Operators, Transpose) {
  for_each_seed(200, [](TestModel& model) {
    Shape shape = random_shape(model);
    shape[model.between(0, std::ssize(shape) - 1)] = model.pick({2, 3, 4, 17, 70});
    const Element element{model.pick({DType::kU8, DType::kI16, DType::kI32, DType::kF64})};
    expect_conforms(
        model,
        {model.add(Transpose{model.permutation(shape.size())}, {model.input(shape, element)})}, 0);
  });
}

}  // namespace
}  // namespace ferrule::testing
