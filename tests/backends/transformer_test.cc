// The operators of transformers, in the layouts in which they meet.

#include <cmath>

#include "backends/conformance.h"
#include "ops/attention.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalize.h"

namespace ferrule::testing {
namespace {

class Transformer : public Conformance {};
FERRULE_FOR_EACH_ISA(Transformer);

/// Of `shape`, with its axes in any order in memory.
NodeId shuffled_input(TestModel& model, const Shape& shape) {
  const Axes order = model.permutation(shape.size());
  return model.add(Transpose{inverse(order)}, {model.input(permuted(shape, order))});
}

TEST_P(Transformer, Normalize) {
  for_each_seed(100, [](TestModel& model) {
    const Shape shape = random_shape(model);
    const Element element = random_element(model);
    const NodeId x =
        element.quantized() ? model.input(shape, element) : shuffled_input(model, shape);
    const Normalize op{static_cast<int>(model.between(0, std::ssize(shape) - 1)), 1e-2,
                       model.chance(70)};
    expect_conforms(model, {model.add(op, {x}, like(model, element))}, 1);
  });
}

TEST_P(Transformer, NormalizeSurvivesALargeMean) {
  TestModel model;
  const NodeId x = model.add(Binary{BinaryKind::kAdd}, {model.input({3, 200}), model.scalar(100)});
  expect_conforms(model, {model.add(Normalize{1, 1e-12}, {x})}, 0);
}

TEST_P(Transformer, MatMulInAnyLayout) {
  for_each_seed(60, [](TestModel& model) {
    const int64_t depth = model.between(1, 40);
    const NodeId a = shuffled_input(model, {2, model.pick({1, 3}), model.pick({1, 5, 50}), depth});
    const NodeId b = shuffled_input(model, {model.pick({1, 2}), 1, depth, model.pick({1, 5, 50})});
    expect_conforms(model, {model.add(MatMul{}, {a, b})}, 0);
  });
}

TEST_P(Transformer, Attention) {
  for_each_seed(60, [](TestModel& model) {
    const int64_t batch = model.between(1, 2);
    const int64_t queries = model.pick({1, 9, 33, 70});
    const int64_t keys = model.pick({1, 6, 41});
    const int64_t depth = model.pick({1, 8, 15});
    const int64_t shared = model.pick({1, 3});
    std::vector<NodeId> inputs{shuffled_input(model, {batch, 3, queries, depth}),
                               shuffled_input(model, {batch, shared, depth, keys}),
                               shuffled_input(model, {shared, keys, model.pick({1, 7, 16})})};
    Shape mask{batch, 3, queries, keys};
    for (int64_t& extent : mask) extent = model.chance(50) ? 1 : extent;
    mask.erase(mask.begin(), mask.begin() + model.between(0, 3));
    if (model.chance(70)) {
      inputs.push_back(model.chance(50) ? model.constant(mask, {}, 9) : model.input(mask, {}, 9));
    }
    expect_conforms(model, {model.add(Attention{0.7F}, inputs)}, 0, {model.pick({2, 7})});
  });
}

}  // namespace
}  // namespace ferrule::testing
