// Plain and wide integers, whose arithmetic must be exact.

#include <cmath>

#include "backends/conformance.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/reduce.h"

namespace ferrule::testing {
namespace {

using enum BinaryKind;

class Integers : public Conformance {};
FERRULE_FOR_EACH_ISA(Integers);

Element plain(TestModel& model) {
  return {model.pick(
      {DType::kI8, DType::kU8, DType::kI16, DType::kU16, DType::kI32, DType::kU32, DType::kI64})};
}

Element plain_byte(TestModel& model) { return {model.pick({DType::kI8, DType::kU8})}; }

/// As ConvInteger and MatMulInteger take their operands.
NodeId centred(TestModel& model, NodeId bytes, bool may_vary) {
  if (model.chance(20)) return bytes;
  const Element element = model.type(bytes).element;
  const NodeId zero_point =
      may_vary && model.chance(70) ? model.input({}, element) : model.constant({}, element);
  return model.add(Binary{kSub}, {bytes, zero_point}, Element{DType::kI16});
}

TEST_P(Integers, Arithmetic) {
  for_each_seed(200, [](TestModel& model) {
    const Shape shape = random_shape(model);
    const Element element = plain(model);
    Shape other = shape;
    for (int64_t& extent : other) extent = model.chance(30) ? 1 : extent;
    auto kind = static_cast<BinaryKind>(model.between(0, static_cast<int>(kGreaterEqual)));
    if (kind == kAtan2 || kind == kLogAddExp) kind = kAdd;
    const NodeId a = model.input(shape, element);
    const NodeId b =
        model.chance(50) ? model.input(other, element) : model.constant(other, element);
    const NodeId result = model.add(Binary{kind}, {a, b});
    expect_conforms(model, {model.add(Convert{}, {result}, plain(model)), result}, 0);
  });
}

TEST_P(Integers, Casts) {
  for_each_seed(100, [](TestModel& model) {
    const Element integers = model.pick<Element>(
        {{DType::kBool}, {DType::kI64}, {DType::kI32}, {DType::kI16}, plain_byte(model)});
    const Shape shape = random_shape(model);
    const NodeId x = model.input(shape, {}, model.pick({3.0, 400.0, 1e5, 1e10, 1e20}));
    const NodeId whole = model.add(Convert{}, {x}, integers);
    expect_conforms(model, {whole, model.add(Convert{}, {whole}, Element{})}, 0);
  });
}

TEST_P(Integers, Convolution) {
  for_each_seed(80, [](TestModel& model) {
    const int64_t groups = model.pick({1, 1, 2, 5});
    const Shape image = random_image(model, groups * model.between(1, 9));
    const Conv conv{random_window(model, image), groups};
    const int64_t outputs = groups * model.pick({1, 3, 9, 17});
    const Shape filter{outputs, conv.window.y.size, conv.window.x.size, image[3] / groups};
    const NodeId x = centred(model, model.input(image, plain_byte(model)), true);
    const NodeId weights = centred(model, model.constant(filter, plain_byte(model)), false);
    const NodeId bias = model.constant({outputs}, {DType::kI16});
    expect_conforms(model, {model.add(conv, {x, weights, bias}, Element{DType::kI32})}, 0);
  });
}

TEST_P(Integers, MatMul) {
  for_each_seed(60, [](TestModel& model) {
    const int64_t depth = model.pick({1, 7, 64, 600});
    const Shape right = model.pick<Shape>({{depth, 19}, {3, depth, 32}});
    const NodeId a = model.input({3, model.pick({1, 2, 21}), depth}, plain_byte(model));
    const bool computed = model.chance(40);
    const NodeId b =
        computed ? model.input(right, plain_byte(model)) : model.constant(right, plain_byte(model));
    const std::vector operands{centred(model, a, true), centred(model, b, computed)};
    expect_conforms(model, {model.add(MatMul{}, operands, Element{DType::kI32})}, 0);
  });
}

// The second half of each sum takes back the first but for its last product, of 1 or -1 times a
// small number. Sums that were rounded on the way would miss it.
TEST_P(Integers, WideSumsAreExactWhenTheyCancel) {
  for_each_seed(40, [](TestModel& model) {
    constexpr int64_t kHalf = 400;
    const int64_t rows = model.pick({1, 20});
    const int64_t columns = model.pick({3, 40});
    const DType left = model.pick({DType::kI8, DType::kI16, DType::kI16});
    const DType right = model.pick({DType::kI8, left});
    const auto large = [&](DType dtype) {
      return static_cast<double>(is_byte(dtype) ? model.between(100, 127)
                                                : model.between(20000, 32767));
    };
    constexpr int64_t kDepth = 2 * kHalf + 1;
    std::vector<double> a(rows * kDepth, 1);
    std::vector<double> b(kDepth * columns, 5);
    for (int64_t k = 0; k < kHalf; ++k) {
      for (int64_t i = 0; i < rows; ++i)
        a[i * kDepth + k] = a[i * kDepth + k + kHalf] = large(left);
      for (int64_t j = 0; j < columns; ++j) {
        b[(k + kHalf) * columns + j] = -(b[k * columns + j] = large(right));
      }
    }
    const Tensor weights = Tensor::from_reals({quantized(1, 0, right), {kDepth, columns}}, b);
    const NodeId x = model.input(Tensor::from_reals({quantized(1, 0, left), {rows, kDepth}}, a));
    const NodeId y = model.chance(50) ? model.constant(weights) : model.input(weights);
    expect_conforms(model, {model.add(MatMul{}, {x, y}, quantized(1, 0, left))}, 0);
  });
}

TEST_P(Integers, DynamicQuantization) {
  for_each_seed(6, [](TestModel& model) {
    const auto binary = [&](BinaryKind kind, NodeId a, NodeId b) {
      return model.add(Binary{kind}, {a, b});
    };
    const NodeId x = model.input({model.between(1, 2), 12, model.between(30, 50), 45}, {}, 3);
    const auto extreme = [&](ReduceKind kind) {
      return model.add(Reshape{}, {model.add(Reduce{kind, {0, 1, 2, 3}}, {x})});
    };
    const NodeId low = extreme(ReduceKind::kMin);
    const NodeId scale =
        binary(kDiv, binary(kSub, extreme(ReduceKind::kMax), low), model.scalar(255));
    const auto steps = [&](NodeId value) {
      return model.add(Unary{UnaryKind::kRound}, {binary(kDiv, value, scale)});
    };
    const auto bytes = [&](NodeId value) {
      return model.add(Convert{}, {value}, Element{DType::kU8});
    };
    const NodeId zero = model.add(Unary{UnaryKind::kNeg}, {steps(low)});
    const NodeId image = model.add(Binary{kSub}, {bytes(binary(kAdd, steps(x), zero)), bytes(zero)},
                                   Element{DType::kI16});
    const Slide same{3, 1, 1, 1, 1};
    const NodeId sums = model.add(
        Conv{{same, same}},
        {model.add(Transpose{{0, 2, 3, 1}}, {image}), model.constant({10, 3, 3, 12}, {DType::kI8}),
         model.constant({10}, {DType::kI8})},
        Element{DType::kI32});
    const NodeId real =
        model.add(Convert{}, {model.add(Transpose{{0, 3, 1, 2}}, {sums})}, Element{});
    expect_conforms(model, {binary(kAdd, binary(kMul, real, scale), model.constant({10, 1, 1}))}, 0,
                    {2, 7});
  });
}

}  // namespace
}  // namespace ferrule::testing
