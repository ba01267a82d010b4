#include "ops/matmul.h"

#include "ops/common.h"

namespace ferrule {
namespace {

Shape batch_of(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

}  // namespace

TensorType MatMul::infer(Types inputs) const {
  if (inputs.size() != 3) require_inputs(inputs, 2);
  const Shape& a = inputs[0].shape;
  const Shape& b = inputs[1].shape;
  require(a.size() >= 2 && b.size() >= 2 && a.back() == b[b.size() - 2],
          "cannot multiply matrices of {} and {}", to_string(a), to_string(b));
  if (inputs.size() == 3) {
    require(inputs[2].shape == Shape{b.back()}, "the bias is {}, for {} columns",
            to_string(inputs[2].shape), b.back());
  }
  Shape shape = broadcast(batch_of(a), batch_of(b));
  shape.insert(shape.end(), {a[a.size() - 2], b.back()});
  return {arithmetic_result(inputs), shape};
}

Tensor MatMul::evaluate(Tensors inputs, const TensorType& result) const {
  const std::vector<double> a = inputs[0].reals();
  const std::vector<double> b = inputs[1].reals();
  const int64_t rows = result.shape[result.rank() - 2];
  const int64_t columns = result.shape.back();
  const int64_t depth = inputs[0].shape().back();
  const std::vector<double> bias =
      inputs.size() == 3 ? inputs[2].reals() : std::vector<double>(columns);

  std::vector<double> values;
  values.reserve(result.count());
  for_each_index(batch_of(result.shape), [&](const Shape& batch) {
    const int64_t a_start = flat_index(batch, batch_of(inputs[0].shape())) * rows * depth;
    const int64_t b_start = flat_index(batch, batch_of(inputs[1].shape())) * depth * columns;
    for (int64_t row = 0; row < rows; ++row) {
      std::vector<double> sums = bias;
      for (int64_t k = 0; k < depth; ++k) {
        for (int64_t column = 0; column < columns; ++column) {
          sums[column] += a[a_start + row * depth + k] * b[b_start + k * columns + column];
        }
      }
      values.insert(values.end(), sums.begin(), sums.end());
    }
  });
  return Tensor::from_reals(result, values);
}

int64_t MatMul::macs(Types inputs, const TensorType& result) const {
  return result.count() * inputs[0].shape.back();
}

}  // namespace ferrule
