#include "ops/reduce.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include "ops/common.h"
#include "ops/numbers.h"

namespace ferrule {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Combines the `values` of `shape` into one number for each index of `reduced`. There must be
/// some.
template <class T>
std::vector<T> fold(BinaryKind kind, const std::vector<T>& values, const Shape& shape,
                    const Shape& reduced) {
  std::vector<T> totals;
  auto value = values.begin();
  for_each_index(shape, [&](const Shape& index) {
    // Row-major order meets the totals for the first time in their own order.
    const int64_t at = flat_index(index, reduced);
    if (at == std::ssize(totals)) return totals.push_back(*value++);
    totals[at] = combine(kind, totals[at], *value++);
  });
  return totals;
}

struct Folding {
  BinaryKind step;
  double of_nothing;
};

Folding folding_of(ReduceKind kind, DType dtype) {
  switch (kind) {
    case ReduceKind::kSum: return {BinaryKind::kAdd, 0};
    case ReduceKind::kMean: return {BinaryKind::kAdd, std::nan("")};
    case ReduceKind::kMax: return {BinaryKind::kMax, dtype == DType::kBool ? 0 : -kInfinity};
    case ReduceKind::kMin: return {BinaryKind::kMin, kInfinity};
    case ReduceKind::kProduct: return {BinaryKind::kMul, 1};
  }
  fail("unknown reduction");
}

/// Whether the element at index `i` of a line comes before that at `j`.
template <class T>
bool precedes(const TopK& op, T a, T b, int64_t i, int64_t j) {
  if (op.smallest ? a < b : a > b) return true;
  if (op.smallest ? a > b : a < b) return false;
  if (std::isnan(a) != std::isnan(b)) return std::isnan(a);
  return op.prefer_last ? i > j : i < j;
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
  const Folding folding = folding_of(kind, result.dtype());
  const int64_t count = inputs[0].type().count();
  if (count == 0)
    return Tensor::from_reals(result, std::vector(result.count(), folding.of_nothing));
  return compute(inputs, result, [&]<class T>(T) {
    std::vector<T> totals =
        fold(folding.step, numbers<T>(inputs[0]), inputs[0].shape(), result.shape);
    const int64_t divisor = kind == ReduceKind::kMean ? count / result.count() : 1;
    for (T& total : totals) total /= static_cast<T>(divisor);
    return totals;
  });
}

TensorType Accumulate::infer(Types inputs) const {
  require_inputs(inputs, 1);
  require_axis(axis, inputs[0].rank());
  return {arithmetic_result(inputs), inputs[0].shape};
}

Tensor Accumulate::evaluate(Tensors inputs, const TensorType& result) const {
  const int64_t stride = dense_strides(result.shape)[axis];
  return compute(inputs, result, [&]<class T>(T) {
    std::vector<T> values = numbers<T>(inputs[0]);
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (i / stride % result.shape[axis] > 0)
        values[i] = combine(kind, values[i - stride], values[i]);
    }
    return values;
  });
}

TensorType TopK::infer(Types inputs) const {
  require_inputs(inputs, 1);
  require_axis(axis, inputs[0].rank());
  Shape shape = inputs[0].shape;
  require(count >= 0 && count <= shape[axis], "cannot take the best {} of {}", count, shape[axis]);
  shape[axis] = count;
  return {{DType::kI64}, shape};
}

Tensor TopK::evaluate(Tensors inputs, const TensorType& result) const {
  const int64_t extent = inputs[0].shape()[axis];
  const int64_t stride = dense_strides(result.shape)[axis];
  std::vector<int64_t> best(result.count());
  with_number_type(inputs, [&]<class T>(T) {
    const std::vector<T> values = numbers<T>(inputs[0]);
    std::vector<int64_t> order(extent);
    for (int64_t line = 0; line * count < std::ssize(best); ++line) {
      const int64_t outer = line / stride * stride;
      const T* first = &values[outer * extent + line % stride];
      std::iota(order.begin(), order.end(), 0);
      std::ranges::partial_sort(order, order.begin() + count, [&](int64_t i, int64_t j) {
        return precedes(*this, first[i * stride], first[j * stride], i, j);
      });
      for (int64_t i = 0; i < count; ++i)
        best[outer * count + line % stride + i * stride] = order[i];
    }
  });
  const Tensor indices = Tensor::from_integers(result.shape, best);
  return Convert{}.evaluate({&indices, 1}, result);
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
  update(fold(BinaryKind::kMax, values, result.shape, reduced),
         [&](double value, double largest) { return std::exp(beta * (value - largest)); });
  update(fold(BinaryKind::kAdd, values, result.shape, reduced), std::divides{});
  return Tensor::from_reals(result, values);
}

}  // namespace ferrule
