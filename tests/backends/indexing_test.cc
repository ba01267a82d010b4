// Operators that pick elements, or their indices.

#include <cmath>

#include "backends/conformance.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/reduce.h"

namespace ferrule::testing {
namespace {

class Indexing : public Conformance {};
FERRULE_FOR_EACH_ISA(Indexing);

/// In any order of axes, or as the planes that a convolution leaves.
NodeId scattered_input(TestModel& model, const Element& element) {
  if (!element.real() || model.chance(50)) {
    const NodeId x = model.input(random_shape(model), element);
    return model.add(Transpose{model.permutation(model.type(x).rank())}, {x});
  }
  const Shape image = random_image(model, model.between(2, 22));
  const Tensor ones({quantized(1, 0), {image[3], 1, 1, 1}});
  std::ranges::fill(ones.values<int8_t>(), 1);
  const NodeId zeros = model.constant({image[3]}, {}, 0);
  return model.add(Conv{{}, image[3]}, {model.input(image, element), model.constant(ones), zeros},
                   element);
}

/// From -`extent` up to `extent` - 1.
NodeId indices(TestModel& model, const Shape& shape, int64_t extent) {
  const DType dtype = model.pick({DType::kI32, DType::kI64});
  const NodeId any =
      model.chance(50) ? model.input(shape, {dtype}) : model.constant(shape, {dtype});
  const NodeId limit = model.constant(Tensor::from_integers({}, Shape{extent}, dtype));
  return model.add(Binary{BinaryKind::kRemainder}, {any, limit});
}

int any_axis(TestModel& model, NodeId x) {
  return static_cast<int>(model.between(0, std::ssize(model.shape(x)) - 1));
}

TEST_P(Indexing, Gather) {
  for_each_seed(150, [](TestModel& model) {
    const NodeId x =
        scattered_input(model, model.chance(20) ? Element{DType::kI64} : random_element(model));
    const int axis = any_axis(model, x);
    const Shape listed = model.pick<Shape>({{}, {5}, {model.between(1, 300)}, {2, 3}});
    const NodeId picked =
        model.add(Gather{axis}, {x, indices(model, listed, model.shape(x)[axis])});
    expect_conforms(model, {picked}, 0, model.chance(10) ? std::vector{2, 7} : std::vector<int>{});
  });
}

TEST_P(Indexing, Offsets) {
  for_each_seed(20, [](TestModel& model) {
    const int64_t count = model.pick({1, 7, 700});
    const int batch_axes = model.pick({0, 1});
    const AxisOffsets along{{4, 800, 6}, 2};
    const CoordinateOffsets listed{{4, 9, 6}, batch_axes};
    expect_conforms(model,
                    {model.add(along, {indices(model, {3, count, 9}, 6)}),
                     model.add(listed, {indices(model, {4, count, 3 - batch_axes}, 4)})},
                    0);
  });
}

TEST_P(Indexing, Scatter) {
  for_each_seed(20, [](TestModel& model) {
    const Element element = model.chance(20) ? Element{DType::kI64} : random_element(model);
    const int64_t count = model.pick({1, 7, 300});
    const int64_t width = model.pick({1, 5});
    const NodeId matrix = model.add(Transpose{{1, 0}}, {model.input({width, 40}, element)});
    const NodeId updates = model.input({count, width}, element);
    expect_conforms(
        model, {model.add(Scatter{}, {matrix, updates, indices(model, {count}, 40)}), matrix}, 0);
  });
}

TEST_P(Indexing, RunningSum) {
  for_each_seed(40, [](TestModel& model) {
    const NodeId x = scattered_input(model, random_element(model));
    expect_conforms(model, {model.add(Accumulate{BinaryKind::kAdd, any_axis(model, x)}, {x})}, 0);
  });
}

TEST_P(Indexing, TopK) {
  for_each_seed(200, [](TestModel& model) {
    const NodeId x = scattered_input(model, random_element(model));
    const int axis =
        model.chance(50) ? any_axis(model, x) : static_cast<int>(model.type(x).rank()) - 1;
    const int64_t count = model.chance(70) ? 1 : model.between(1, model.shape(x)[axis]);
    const TopK top{axis, count, model.chance(40), model.chance(20)};
    expect_conforms(model, {model.add(top, {x}, Element{model.pick({DType::kI32, DType::kI64})})},
                    0);
  });
}

TEST_P(Indexing, NanRanksFirstAndZerosTie) {
  const double nan = std::nan("");
  const std::array values{1.0,  nan, HUGE_VAL,  nan,       -0.0,      0.0,
                          -0.0, 0.0, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
  TestModel model;
  const NodeId x = model.input(Tensor::from_reals({{}, {3, 4}}, values));
  std::vector<NodeId> outputs;
  for (const int64_t count : {1, 3}) {
    for (const bool smallest : {false, true}) {
      outputs.push_back(model.add(TopK{1, count, smallest}, {x}));
    }
  }
  expect_conforms(model, outputs, 0);
}

TEST_P(Indexing, Select) {
  for_each_seed(100, [](TestModel& model) {
    const Element element = model.chance(20) ? Element{DType::kI64} : random_element(model);
    const NodeId x = scattered_input(model, element);
    const auto operand = [&] {
      Shape shape = model.shape(x);
      for (int64_t& extent : shape) extent = model.chance(40) ? 1 : extent;
      return model.chance(50) ? model.input(shape, element) : model.constant(shape, element);
    };
    const std::vector sides{model.chance(70) ? x : operand(), operand()};
    const NodeId less = model.add(Binary{BinaryKind::kLess}, sides);
    expect_conforms(model, {model.add(Select{}, {operand(), x, less})}, 0);
  });
}

}  // namespace
}  // namespace ferrule::testing
