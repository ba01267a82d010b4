#include "ops/reduce.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "ops/common.h"

namespace ferrule {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Combines the `values` of `shape` into one number for each index of `reduced`.
template <class Combine>
std::vector<double> fold(const std::vector<double>& values, const Shape& shape,
                         const Shape& reduced, double initial, Combine combine) {
  std::vector<double> totals(element_count(reduced), initial);
  auto value = values.begin();
  for_each_index(shape, [&](const Shape& index) {
    double& total = totals[flat_index(index, reduced)];
    total = combine(total, *value++);
  });
  return totals;
}

}  // namespace

TensorType Reduce::infer(Types inputs) const {
  require_inputs(inputs, 1);
  Shape shape = inputs[0].shape;
  for (const int axis : axes) {
    require_axis(axis, shape.size());
    shape[axis] = 1;
  }
  return {arithmetic_result(inputs), shape};
}

Tensor Reduce::evaluate(Tensors inputs, const TensorType& result) const {
  const auto reduce = [&](double initial, auto combine) {
    return fold(inputs[0].reals(), inputs[0].shape(), result.shape, initial, combine);
  };
  std::vector<double> totals = kind == ReduceKind::kMax   ? reduce(-kInfinity, std::ranges::max)
                               : kind == ReduceKind::kMin ? reduce(kInfinity, std::ranges::min)
                                                          : reduce(0, std::plus{});
  if (kind == ReduceKind::kMean) {
    const double count =
        static_cast<double>(inputs[0].type().count()) / static_cast<double>(result.count());
    for (double& total : totals) total /= count;
  }
  return Tensor::from_reals(result, totals);
}

TensorType Softmax::infer(Types inputs) const {
  require_inputs(inputs, 1);
  require_axis(axis, inputs[0].rank());
  require(std::isfinite(beta) && beta > 0, "beta is {}, not a positive number", beta);
  return {{}, inputs[0].shape};
}

Tensor Softmax::evaluate(Tensors inputs, const TensorType& result) const {
  Shape reduced = result.shape;
  reduced[axis] = 1;
  std::vector<double> values = inputs[0].reals();
  const auto update = [&](const std::vector<double>& totals, auto function) {
    for_each_index(result.shape, [&](const Shape& index) {
      double& value = values[flat_index(index, result.shape)];
      value = function(value, totals[flat_index(index, reduced)]);
    });
  };
  update(fold(values, result.shape, reduced, -kInfinity, std::ranges::max),
         [&](double value, double largest) { return std::exp(beta * (value - largest)); });
  update(fold(values, result.shape, reduced, 0, std::plus{}), std::divides{});
  return Tensor::from_reals(result, values);
}

}  // namespace ferrule
