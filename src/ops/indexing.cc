#include "ops/indexing.h"

#include <algorithm>

#include "ops/common.h"
#include "ops/numbers.h"

namespace ferrule {

TensorType AxisOffsets::infer(Types inputs) const {
  require_inputs(inputs, 1);
  require_indices(inputs[0]);
  require_rank(inputs[0], shape.size(), "tensor of indices");
  require_axis(axis, shape.size());
  for (int i = 0; i < std::ssize(shape); ++i) {
    require(i == axis || inputs[0].shape[i] <= shape[i], "indices of {} do not fit data of {}",
            to_string(inputs[0].shape), to_string(shape));
  }
  return {{DType::kI64}, inputs[0].shape};
}

Tensor AxisOffsets::evaluate(Tensors inputs, const TensorType& result) const {
  const Shape strides = dense_strides(shape);
  std::vector<int64_t> offsets = inputs[0].integers();
  auto offset = offsets.begin();
  for_each_index(result.shape, [&](const Shape& position) {
    int64_t sum = (resolve_index(*offset, shape[axis]) - position[axis]) * strides[axis];
    for (size_t i = 0; i < shape.size(); ++i) sum += position[i] * strides[i];
    *offset++ = sum;
  });
  return Tensor::from_integers(result.shape, offsets);
}

TensorType CoordinateOffsets::infer(Types inputs) const {
  require_inputs(inputs, 1);
  require_indices(inputs[0]);
  const Shape& listed = inputs[0].shape;
  require(batch_axes >= 0 && batch_axes < std::ssize(listed) &&
              batch_axes + listed.back() == std::ssize(shape) &&
              std::equal(shape.begin(), shape.begin() + batch_axes, listed.begin()),
          "coordinates of {} do not fit data of {}", to_string(listed), to_string(shape));
  return {{DType::kI64}, {listed.begin(), listed.end() - 1}};
}

Tensor CoordinateOffsets::evaluate(Tensors inputs, const TensorType& result) const {
  const std::vector<int64_t> coordinates = inputs[0].integers();
  const int64_t per_batch = element_count(std::span(result.shape).subspan(batch_axes));
  std::vector<int64_t> offsets(result.count());
  auto coordinate = coordinates.begin();
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    offsets[i] = i / per_batch;
    for (const int64_t extent : std::span(shape).subspan(batch_axes)) {
      offsets[i] = offsets[i] * extent + resolve_index(*coordinate++, extent);
    }
  }
  return Tensor::from_integers(result.shape, offsets);
}

TensorType Scatter::infer(Types inputs) const {
  require_inputs(inputs, 3);
  require_rank(inputs[0], 2, "matrix");
  require_indices(inputs[2]);
  require(inputs[1].shape == Shape{inputs[2].count(), inputs[0].shape[1]},
          "updates of {} do not fit {} rows of {}", to_string(inputs[1].shape), inputs[2].count(),
          to_string(inputs[0].shape));
  return {reduction ? arithmetic_result(inputs) : common_element(inputs.first(2)), inputs[0].shape};
}

Tensor Scatter::evaluate(Tensors inputs, const TensorType& result) const {
  const int64_t width = result.shape[1];
  return compute(inputs, result, [&]<class T>(T) {
    std::vector<T> values = numbers<T>(inputs[0]);
    const std::vector<T> updates = numbers<T>(inputs[1]);
    auto update = updates.begin();
    for (const int64_t row : inputs[2].integers()) {
      for (T& value :
           std::span(values).subspan(resolve_index(row, result.shape[0]) * width, width)) {
        value = reduction ? combine(*reduction, value, *update) : *update;
        ++update;
      }
    }
    return values;
  });
}

}  // namespace ferrule
